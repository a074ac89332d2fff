"""ODK Central and Briefcase: form.csv, a form-repeat.csv for each repeat, and every attachment in media/."""

from collections.abc import Hashable
from pathlib import Path

from worker.intake.surveys.tool import Tool
from worker.spreadsheets.reading import Row, Table


class OdkCentral(Tool):
    marks = ("SubmissionDate", "PARENT_KEY")
    shared_folder = "media"

    def wrote(self, table: Table) -> bool:
        return super().wrote(table) and ("KEY" in table.headers or self.is_repeat(table))

    def is_repeat(self, table: Table) -> bool:
        return "PARENT_KEY" in table.headers

    def submission(self, row: Row) -> str:
        return row.cells.get("KEY", "")

    def is_rejected(self, row: Row) -> bool:
        return row.cells.get("ReviewState") == "rejected"

    def keys(self, table: Table, row: Row) -> list[Hashable]:
        return [row.cells.get("KEY")]

    def parent_keys(self, table: Table, row: Row) -> list[Hashable]:
        return [row.cells.get("PARENT_KEY")]

    def may_belong_with(self, given: Path, other: Path) -> bool:
        return other.name.startswith(f"{given.stem}-")
