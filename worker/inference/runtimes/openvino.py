"""Runs the networks on a CPU through OpenVINO. They are exported once and cached, so later runs need no torch."""

import hashlib
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from worker.cores import usable_cores
from worker.inference.bundle import Bundle
from worker.inference.runtimes import Array, expert_inputs

# OpenVINO reports usage as soon as it is imported. When this import fails it falls back to a stub that sends nothing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
import openvino  # noqa: E402

STAGES = ("triage", "expert")


class OpenVinoRuntime:
    on_gpu = False

    def __init__(self, bundle: Bundle, cache: Path, exact: bool) -> None:
        folder = cache / "openvino" / f"{bundle.manifest.networks}-{_exporter_version()}"
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                _export(bundle, folder)
        core = openvino.Core()
        # On Arm the default would be float16, whose effect on outcomes has not been measured.
        precision = "bf16" if not exact and "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "f32"
        self.name, self.is_coarse = f"openvino-{precision}", precision == "bf16"
        # One photo a request: as fast as batches on a CPU, and no score depends on its neighbours in the batch.
        config = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": precision, "ENABLE_CPU_PINNING": False}
        # By itself it would start a thread for each of the host's cores, whatever a container's quota.
        config["INFERENCE_NUM_THREADS"] = usable_cores()
        files = [file for stage in STAGES if (file := folder / f"{stage}.xml").exists()]
        self.queues = [openvino.AsyncInferQueue(core.compile_model(file, "CPU", config)) for file in files]

    def triage(self, pixels: Sequence[Array]) -> list[Array]:
        return _run(self.queues[0], pixels)

    def expert(self, *inputs: Sequence[Array]) -> list[Array]:
        return _run(self.queues[1], *inputs)


def _run(queue: Any, *inputs: Sequence[Array]) -> list[Array]:
    results: list[list[Array]] = [[] for _ in inputs[0]]

    def keep(request: Any, row: int) -> None:
        results[row] = [tensor.data.copy() for tensor in request.output_tensors]

    queue.set_callback(keep)
    for row, one in enumerate(zip(*inputs, strict=True)):
        queue.start_async([part[None] for part in one], row)
    queue.wait_all()
    return [np.concatenate(outputs) for outputs in zip(*results, strict=True)]


def _exporter_version() -> str:
    """A hash of OpenVINO's version and the networks' code, so that a stale export is never used."""
    models = Path(__file__).parents[1]
    code = [Path(__file__), models / "network.py", models / "siglip.py", *sorted(models.glob("heads/*.py"))]
    return hashlib.sha256(openvino.__version__.encode() + b"".join(map(Path.read_bytes, code))).hexdigest()[:12]


def _export(bundle: Bundle, folder: Path) -> None:
    import torch

    from worker.inference.network import load_network

    network = load_network(bundle)
    pixels = [torch.zeros(1, size, size, 3, dtype=torch.uint8) for size in bundle.manifest.sizes]
    examples = ((pixels[0],), expert_inputs(bundle.manifest, pixels[-1], torch.zeros(1, network.encoder.width)))
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, warnings.catch_warnings(action="ignore"):
        (staged := Path(scratch, "export")).mkdir()
        for stage, module, example in zip(STAGES, network.stages(), examples, strict=False):
            model = openvino.convert_model(module, example_input=example, input=[(t.shape, t.dtype) for t in example])
            openvino.save_model(model, staged / f"{stage}.xml", compress_to_fp16=False)
        staged.replace(folder)
