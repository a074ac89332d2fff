"""What a reader says about one survey tool's export."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import ClassVar

from worker.spreadsheets.reading import Row, Table


class Tool:
    # Headers that only this tool writes. A table with any of them is this tool's.
    marks: ClassVar[Sequence[str]] = ()
    # Whether each submission's files lie in a folder that is named by its id, or which one folder holds them all.
    has_own_folders: ClassVar[bool] = False
    shared_folder: ClassVar[str | None] = None

    def wrote(self, table: Table) -> bool:
        return any(mark in table.headers for mark in self.marks)

    def lists_answers(self, table: Table) -> bool:
        """False for the tool's logs and other bookkeeping."""
        return True

    def is_repeat(self, table: Table) -> bool:
        raise NotImplementedError

    def submission(self, row: Row) -> str:
        """The id of the submission in a form's row. It stays the same when the submission is edited."""
        raise NotImplementedError

    def is_rejected(self, row: Row) -> bool:
        return False

    def keys(self, table: Table, row: Row) -> list[Hashable]:
        """What the rows of repeats may call this row."""
        raise NotImplementedError

    def parent_keys(self, table: Table, row: Row) -> list[Hashable]:
        """What a repeat's row calls the row above it, best first."""
        raise NotImplementedError

    def columns(self, table: Table) -> dict[str, str]:
        """Fields of ours that the tool has its own headers for."""
        return {}

    def may_belong_with(self, given: Path, other: Path) -> bool:
        """Whether a file beside the given one may be one of its repeats."""
        return False
