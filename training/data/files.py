import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from training.data.examples import DataSet
from worker.storage.names import comparable, file_name, is_litter, is_photo_name

"""Finds the photo files of a data set."""


def photos_under(folder: Path) -> Iterator[Path]:
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(f for f in folders if not is_litter(f) and os.path.realpath(Path(parent, f)) not in seen)
        yield from (Path(parent, name) for name in sorted(files) if is_photo_name(name) and not is_litter(name))


class Finder:
    """Finds the file that a table's row means.

    Tables often give a bare file name, or a path as another operating system spells it.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.by_name = cache(self._index)

    def _index(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in photos_under(self.folder):
            # Kaggle's tables often leave the suffix off.
            for name in (path.name, path.stem):
                index[file_name(name)].append(path)
        return index

    def add(self, found: DataSet, written: str) -> Path | None:
        if os.path.isfile(path := self.folder / written):  # noqa: PTH113 (Path.is_file raises on an overlong name)
            return path
        tail = "/" + comparable(written).removeprefix("./")
        named = self.by_name().get(file_name(written), [])
        matches = [
            p for p in named if any(comparable(str(one.absolute())).endswith(tail) for one in (p, p.with_suffix("")))
        ]
        if len(matches) == 1:
            return matches[0]
        found.left_out["several files have this name" if matches else "the file is missing"].append(written)
        return None
