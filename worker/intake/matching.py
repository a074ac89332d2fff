"""The rule that says which files a manifest's rows may mean. It takes time in proportion to the rows and files."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from more_itertools import map_reduce

from worker.claims.identity import without_zeros
from worker.storage.names import comparable, file_name

AMBIGUOUS = "several photos have this name; give its folder too"
CONTESTED = "the manifest lists this photo under more than one claim"
TAKEN = "this file belongs to another farmer's claim; to move it, list that claim too"
ERASED = "this photo was erased"


class Reference(NamedTuple):
    """How a row names its photo, and the names that the photo's folder may have."""

    photo: str
    folders: tuple[str | None, ...]


class Candidates(NamedTuple):
    """The files that a row may mean. Where there are several, only a few are given."""

    keys: Sequence[str] = ()
    by_name_alone: bool = False


def reference(photo: str, folder: str | None, extra: dict[str, str], claim: str, plot: str | None) -> Reference:
    # KoboToolbox may put what an edit adds under the new _uuid.
    return Reference(photo, (folder, extra.get("_uuid"), claim, plot))


def find_candidates(rows: Sequence[Reference], keys: Iterable[str], prefix: str) -> list[Candidates]:
    """The candidates of each row among the files under `prefix`."""
    keys_named = map_reduce(keys, file_name)
    found = [Candidates()] * len(rows)
    for name, numbers in map_reduce(range(len(rows)), lambda number: file_name(rows[number].photo)).items():
        if name and name in keys_named:
            among = _Namesakes(keys_named[name], prefix).candidates([rows[number] for number in numbers])
            for number, candidates in zip(numbers, among, strict=True):
                found[number] = candidates
    return found


def _parts(path: str) -> list[str]:
    return [*comparable(path).split("/")[:-1], file_name(path)]


class _Namesakes:
    """Files that share one name, as every phone's IMG_0001.jpg does."""

    def __init__(self, keys: Sequence[str], prefix: str) -> None:
        self.keys, self.prefix = dict.fromkeys(keys), prefix
        self.by_path: dict[str, list[str]] = defaultdict(list)
        self.by_tail: dict[str, list[str]] = defaultdict(list)
        self.by_folder: dict[str, list[str]] = defaultdict(list)

    def candidates(self, rows: Sequence[Reference]) -> list[Candidates]:
        if not all(map(self._is_exact_path, rows)):
            self._index()
        certain = [self._certain(row) for row in rows]
        # Rows that share a list of candidates must not cost its length each.
        taken = {key for keys in {id(keys): keys for keys in certain}.values() for key in keys}
        free = [key for key in self.keys if key not in taken]
        spelled = map_reduce(free, lambda key: key.rpartition("/")[2])

        def by_name_alone(row: Reference) -> Candidates:
            if "/" in row.photo:
                return Candidates()
            at_top = [self.prefix + row.photo] if self.prefix + row.photo in self.keys else None
            return Candidates((at_top or spelled.get(row.photo) or free)[:2], by_name_alone=True)

        return [Candidates(keys[:2]) if keys else by_name_alone(row) for row, keys in zip(rows, certain, strict=True)]

    def _index(self) -> None:
        for key in self.keys:
            parts = _parts(key)
            self.by_path["/".join(_parts(key.removeprefix(self.prefix)))].append(key)
            for start in range(len(parts) - 1):
                self.by_tail["/".join(parts[start:])].append(key)
            for folder in set(parts[max(0, self.prefix.count("/") - 1) : -1]):
                self.by_folder[without_zeros(folder)].append(key)

    def _is_exact_path(self, row: Reference) -> bool:
        return "/" in row.photo and self.prefix + row.photo in self.keys

    def _certain(self, row: Reference) -> list[str]:
        """The files that a row names for sure: by its claim's folder, or by a path that may start above the source."""
        if self._is_exact_path(row):
            return [self.prefix + row.photo]
        parts = _parts(row.photo)
        if len(parts) > 1:
            tails = ["/".join(parts[start:]) for start in range(len(parts))]
            return self.by_tail.get(tails[0]) or next(
                (self.by_path[tail] for tail in tails if tail in self.by_path), []
            )
        folders = (without_zeros(folder) for folder in row.folders if folder)
        return next((self.by_folder[folder] for folder in folders if folder in self.by_folder), [])
