"""Reads and writes bundles. Needs no torch."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray
from pydantic import ValidationError

from schemas.bundle import FORMAT, Manifest
from schemas.errors import BadInput, NotFound

STARTER = Path(__file__).with_name("starter")
MANIFEST, WEIGHTS, CARD = "manifest.json", "weights.safetensors", "MODEL_CARD.md"
# Beside the weights: the bank's tensors, and short hashes of the photos that training and calibration used.
BANK, SEEN = "bank.", "seen"
Tensors = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Bundle:
    name: str
    folder: Path
    manifest: Manifest

    def tensors(self) -> Tensors:
        return safetensors.numpy.load_file(self.folder / WEIGHTS)

    def tensor(self, name: str) -> NDArray[Any]:
        with safetensors.safe_open(self.folder / WEIGHTS, "numpy") as weights:
            if name not in weights.keys():  # noqa: SIM118 (not a mapping)
                raise self.misfit()
            values: NDArray[Any] = weights.get_tensor(name)
        return values

    def misfit(self) -> BadInput:
        return BadInput(f"The bundle at {self.folder} is corrupt: its weights do not fit its manifest.")

    def seen(self) -> set[int]:
        return set(self.tensor(SEEN).tolist())


def short_hash(sha256: str) -> int:
    return int(sha256[:15], 16)


def load_bundle(folder: Path) -> Bundle:
    if not (folder / MANIFEST).is_file():
        raise NotFound(f"There is no bundle at {folder}: {MANIFEST} is missing.")
    try:
        content = json.loads((folder / MANIFEST).read_bytes())
        if isinstance(content, dict) and isinstance(found := content.get("format"), int) and found > FORMAT:
            raise BadInput(f"The bundle at {folder} has format {found}; this cropclaim reads {FORMAT}. Upgrade it.")
        manifest = Manifest.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise BadInput(f"The bundle at {folder} is corrupt: {MANIFEST}: {where}: {first['msg']}.") from None
    except ValueError:
        raise BadInput(f"The bundle at {folder} is corrupt: {MANIFEST} is not JSON.") from None
    if not (folder / WEIGHTS).is_file():
        raise BadInput(f"The bundle at {folder} is corrupt: {WEIGHTS} is missing.")
    with (folder / WEIGHTS).open("rb") as weights:
        if hashlib.file_digest(weights, "sha256").hexdigest() != manifest.weights_sha256:
            raise BadInput(f"The bundle at {folder} is corrupt: {WEIGHTS} does not match its checksum.")
    # Hashed as parsed, so that a checkout that changes line endings keeps the name. Key order is meaningful.
    return Bundle(hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12], folder, manifest)


def check_destination(folder: Path) -> None:
    if folder.parts[:1] == ("s3:",):
        raise BadInput("--out must be a folder. `cropclaim model shadow` and `promote` copy a bundle to storage.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} already exists and is not empty. Choose another --out, or remove it.")


def save_bundle(folder: Path, manifest: Manifest, tensors: Tensors) -> Bundle:
    weights = safetensors.numpy.save(dict(tensors))
    manifest = manifest.model_copy(update={"weights_sha256": hashlib.sha256(weights).hexdigest()})
    place_files(folder, {WEIGHTS: weights, MANIFEST: (manifest.model_dump_json(indent=1) + "\n").encode()})
    return load_bundle(folder)


def derive_bundle(folder: Path, parent: Bundle, changes: Mapping[str, Any], tensors: Tensors) -> Bundle:
    """A bundle with its parent's networks, and with these changes to its manifest and its other tensors."""
    manifest = parent.manifest.model_copy(
        update={"format": FORMAT, "inherited_networks": parent.manifest.networks, **changes}
    )
    return save_bundle(folder, manifest, {**parent.tensors(), **tensors})


def place_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Writes a bundle's files.

    Each file appears whole, the manifest last, so that a reader never meets half a bundle.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as staging:
        for name in sorted(files, key=MANIFEST.__eq__):
            Path(staging, name).write_bytes(files[name])
            shutil.move(Path(staging, name), folder / name)
