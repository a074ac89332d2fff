"""Ways to run a bundle's two networks, and the choice between them."""

import ctypes
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, Protocol, TypeVar
from weakref import WeakValueDictionary

from numpy.typing import NDArray

from schemas.bundle import Manifest
from schemas.errors import CropclaimError
from schemas.settings import Settings
from worker.inference.bundle import Bundle

Array = NDArray[Any]
T = TypeVar("T")


class Runtime(Protocol):
    name: str
    on_gpu: bool
    # Whether it rounds enough to move a photo that is near a threshold across it.
    is_coarse: bool

    def triage(self, pixels: Sequence[Array]) -> list[Array]:
        """Features; then, where the networks hold heads, the logits of damage, stage and crop."""

    def expert(self, *inputs: Sequence[Array]) -> list[Array]:
        """The logits of crop, pair, DirectHead and extent. See `expert_inputs`."""


_in_use: WeakValueDictionary[tuple[str, ...], Runtime] = WeakValueDictionary()


def expert_inputs(manifest: Manifest, pixels: T, features: T) -> tuple[T, ...]:
    if not manifest.expert_backbone:
        return (features,)
    return (pixels, features) if manifest.expert_reads_both else (pixels,)


def require_networks() -> None:
    if missing := [name for name in ("torch", "timm", "faiss", "openvino") if not find_spec(name)]:
        raise CropclaimError(
            f"This command needs {', '.join(missing)}. In cropclaim's checkout run "
            'pip install ".[cpu]", or ".[gpu]" on a machine with an NVIDIA GPU.'
        )


def open_runtime(bundle: Bundle, settings: Settings) -> Runtime:
    """The runtime for a bundle's networks.

    Bundles with the same networks share one, so that each new set of heads does not load the backbones again.
    """
    key = (bundle.manifest.networks, settings.runtime, settings.device)
    if (runtime := _in_use.get(key)) is None:
        runtime = _in_use[key] = _new_runtime(bundle, settings)
    return runtime


def _new_runtime(bundle: Bundle, settings: Settings) -> Runtime:
    require_networks()
    # Importing torch takes seconds, so it is asked about a GPU only where there is a driver.
    if settings.runtime == "eager" or settings.device == "cuda" or (settings.device == "auto" and has_gpu_driver()):
        from worker.inference.devices import torch_device
        from worker.inference.runtimes.pytorch import TorchRuntime

        device = torch_device(settings.device)
        if settings.runtime == "eager" or device.type == "cuda":
            return TorchRuntime(bundle, device, exact=settings.runtime != "auto")
    from worker.inference.runtimes.openvino import OpenVinoRuntime

    return OpenVinoRuntime(bundle, settings.cache, exact=settings.runtime != "auto")


def has_gpu_driver() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True
