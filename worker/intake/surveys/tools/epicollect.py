"""Epicollect5: a CSV file for each form and branch, with each question's number before its name."""

from collections.abc import Hashable
from pathlib import Path

from worker.intake.surveys.tool import Tool
from worker.spreadsheets.reading import Row, Table


class Epicollect(Tool):
    marks = ("ec5_uuid", "ec5_branch_owner_uuid")

    def is_repeat(self, table: Table) -> bool:
        return "ec5_parent_uuid" in table.headers or "ec5_branch_owner_uuid" in table.headers

    def submission(self, row: Row) -> str:
        return row.cells.get("ec5_uuid", "")

    def keys(self, table: Table, row: Row) -> list[Hashable]:
        return [row.cells.get("ec5_uuid")]

    def parent_keys(self, table: Table, row: Row) -> list[Hashable]:
        return [row.cells.get("ec5_branch_owner_uuid") or row.cells.get("ec5_parent_uuid")]

    def columns(self, table: Table) -> dict[str, str]:
        starts = {"latitude": "lat_", "longitude": "long_"}
        return {field: h for field, start in starts.items() for h in reversed(table.headers) if h.startswith(start)}

    def may_belong_with(self, given: Path, other: Path) -> bool:
        return other.name.startswith(("form-", "branch-"))
