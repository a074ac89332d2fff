"""The folder in which a run keeps what it needs to resume."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from schemas.errors import BadInput
from training.data.examples import DataSet


def work_folder(beside: Path) -> Path:
    return beside.resolve().with_name(beside.resolve().name + ".work")


@contextmanager
def workspace(beside: Path, data: DataSet, *recipe: object) -> Iterator[Path]:
    """A folder for a training run's checkpoints.

    Kept if the run is interrupted, and found again only by a run with the same photos, labels and recipe.
    """
    digest = hashlib.sha256(repr(recipe).encode())
    for example in data.examples:
        stat = example.path.stat()
        digest.update(repr((example, stat.st_size, stat.st_mtime_ns)).encode())
    parent = work_folder(beside)
    folder = parent / digest.hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)

    def remove() -> None:
        shutil.rmtree(folder)
        with suppress(OSError):
            parent.rmdir()

    try:
        yield folder
    except BadInput:
        remove()
        raise
    remove()
