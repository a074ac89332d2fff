"""Survey Solutions: a .tab file for the questionnaire and for each roster, and a folder for each interview."""

from collections.abc import Hashable
from pathlib import Path

from worker.intake.surveys.tool import Tool
from worker.spreadsheets.reading import Row, Table

# By a supervisor, and by headquarters.
REJECTED = ("65", "125")


class SurveySolutions(Tool):
    marks = ("interview__key",)
    has_own_folders = True

    def lists_answers(self, table: Table) -> bool:
        return not table.title.startswith(("interview__", "assignment__"))

    def is_repeat(self, table: Table) -> bool:
        return bool(_roster_ids(table))

    def submission(self, row: Row) -> str:
        return row.cells.get("interview__key", "")

    def is_rejected(self, row: Row) -> bool:
        return row.cells.get("interview__status") in REJECTED

    def keys(self, table: Table, row: Row) -> list[Hashable]:
        return [self._key(row, _roster_ids(table))]

    def parent_keys(self, table: Table, row: Row) -> list[Hashable]:
        ids = _roster_ids(table)
        own = f"{table.title}__id" if f"{table.title}__id" in ids else ids[-1]
        return [self._key(row, [header for header in ids if header != own])]

    def may_belong_with(self, given: Path, other: Path) -> bool:
        return True

    def _key(self, row: Row, ids: list[str]) -> Hashable:
        return self.submission(row), frozenset((header, row.cells.get(header)) for header in ids)


def _roster_ids(table: Table) -> list[str]:
    """The columns that number a row in its roster, and in each roster around that."""
    return [h for h in table.headers if h.endswith("__id") and h not in ("interview__id", "assignment__id")]
