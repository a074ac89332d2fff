"""Makes the `field` bundle whole. The package holds its heads and descriptions, but not its backbones."""

from pathlib import Path

from filelock import FileLock

from worker.inference import hub, siglip
from worker.inference.bundle import MANIFEST, STARTER, Bundle, Tensors, load_bundle, save_bundle

FIELD = Path(__file__).with_name("field")


def field_bundle(cache: Path) -> Bundle:
    """The whole `field` bundle.

    Downloads SigLIP 2 the first time. From then on it is a bundle like any other, and needs no network.
    """
    packaged = load_bundle(FIELD)
    folder = cache / "field" / packaged.name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if (folder / MANIFEST).is_file():
            return load_bundle(folder)
        return save_bundle(folder, packaged.manifest, {**packaged.tensors(), **backbone_tensors(load_bundle(STARTER))})


def backbone_tensors(tuned: Bundle) -> Tensors:
    """The backbone of `tuned`, and SigLIP 2's image tower with its matrices in half precision."""
    tower = siglip.image_tower(hub.download(hub.CHECKPOINT))
    return {name: values for name, values in tuned.tensors().items() if name.startswith("encoder.")} | {
        f"language_encoder.net.{name}": values.astype("float16") if values.ndim > 1 else values
        for name, values in tower.items()
    }
