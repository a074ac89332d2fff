"""A table whose rows each stand by themselves, with what its survey tool says of them."""

from dataclasses import dataclass, field

from worker.spreadsheets.reading import Row, Table

# The header under which a row holds the lasting id of its submission. No file's own header has spaces around it.
SUBMISSION = " submission "


@dataclass(frozen=True)
class Entries:
    table: Table
    rejected: set[str] = field(default_factory=set)
    # Whether each submission's files lie in a folder that is named by its id.
    has_own_folders: bool = False
    shared_folder: str | None = None

    def is_rejected(self, row: Row) -> bool:
        return row.cells.get(SUBMISSION) in self.rejected

    def folder_of(self, row: Row) -> str | None:
        return row.cells.get(SUBMISSION) if self.has_own_folders else None
