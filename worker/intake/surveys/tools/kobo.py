"""KoboToolbox: a sheet for the form and for each repeat, and a folder of attachments for each submission."""

from collections.abc import Hashable

from schemas.labels import normalise
from worker.intake.surveys.tool import Tool
from worker.spreadsheets.reading import Row, Table

# A sheet's title is its repeat's name, cut to 31 characters with dots and perhaps a number.
KEPT_OF_TITLE = 24


class KoboToolbox(Tool):
    marks = ("_uuid", "_submission__uuid", "_parent_index")
    has_own_folders = True

    def is_repeat(self, table: Table) -> bool:
        return "_uuid" not in table.headers

    def submission(self, row: Row) -> str:
        # An edit changes _uuid, and not the root.
        root = row.cells.get("meta/rootUuid") or row.cells.get("rootUuid") or row.cells.get("_uuid", "")
        return root.removeprefix("uuid:")

    def is_rejected(self, row: Row) -> bool:
        return normalise(row.cells.get("_validation_status", "")).endswith("not_approved")

    def keys(self, table: Table, row: Row) -> list[Hashable]:
        return [*_by_place(table.title, row.cells.get("_index")), row.cells.get("_uuid")]

    def parent_keys(self, table: Table, row: Row) -> list[Hashable]:
        above = _by_place(row.cells.get("_parent_table_name", ""), row.cells.get("_parent_index"))
        return [*above, row.cells.get("_submission__uuid")]


def _by_place(title: str, index: str | None) -> list[Hashable]:
    return [(normalise(title), index), (normalise(title[:KEPT_OF_TITLE]), index, "cut")] if index else []
