"""Lists a source into the ledger: a query for each thousand keys, and one bit of memory for each known photo."""

from collections.abc import Callable
from dataclasses import dataclass, field

import sqlalchemy as sa
from more_itertools import chunked

from schemas import limits
from schemas.errors import BadInput
from schemas.labels import StorageState
from schemas.settings import Settings
from schemas.tables.ledger import photos
from worker.db.database import Database, starts_with
from worker.images.errors import Unreadable
from worker.intake.ledger import compare, enter, mark_removed
from worker.intake.matching import MOST_MATCHED_AT_ONCE
from worker.storage.base import Bucket, Gone, StoredFile
from worker.storage.names import PHOTO_SIGNATURE, has_no_known_type, is_litter, is_photo_name
from worker.storage.sources import Source, open_bucket

KEYS_A_QUERY = 1000
# A listing that finds more new photos than this at once has found a backlog.
MOST_FRESH = 200


@dataclass
class Listing:
    photos: int = 0
    new: int = 0
    other_files: int = 0
    first_other_files: list[str] = field(default_factory=list)

    def skip(self, path: str) -> None:
        self.other_files += 1
        if len(self.first_other_files) < 5:
            self.first_other_files.append(path)


def in_source(source: Source) -> sa.ColumnElement[bool]:
    return sa.and_(photos.c.bucket == source.bucket, starts_with(photos.c.key, source.prefix))


def may_be_photo(path: str) -> bool:
    return is_photo_name(path) or has_no_known_type(path)


def is_photo(bucket: Bucket, file: StoredFile) -> bool:
    if is_photo_name(file.key):
        return True
    try:
        return bool(file.size and PHOTO_SIGNATURE.match(bucket.read(file.key, None, 16)))
    except (Gone, Unreadable):
        return False


def list_source(
    db: Database,
    settings: Settings,
    source: Source,
    bundle: str | None = None,
    on_step: Callable[[Listing], None] = lambda listing: None,
) -> Listing:
    bucket, listing = open_bucket(source.bucket, settings), Listing()
    with db.read() as connection:
        last_id = connection.scalar(sa.select(sa.func.max(photos.c.id))) or 0
    seen = bytearray(last_id // 8 + 1)
    waiting: list[StoredFile] = []

    def enter_waiting(new: int) -> None:
        if waiting:
            listing.new += enter(db, source, waiting, listing.new + new <= MOST_FRESH, bundle)
        waiting.clear()

    new = 0
    for chunk in chunked(bucket.files(source.prefix), KEYS_A_QUERY):
        files = []
        for file in chunk:
            if is_litter(path := file.key.removeprefix(source.prefix)):
                continue
            if len(file.key.encode()) > limits.KEY_BYTES:
                raise BadInput(f"A path is longer than {limits.KEY_BYTES} bytes: {file.key[:200]}...")
            if may_be_photo(path):
                files.append(file)
            else:
                listing.skip(path)
        with db.read() as connection:
            found = compare(connection, source, files)
        for photo_id in found.known:
            if photo_id <= last_id:
                seen[photo_id // 8] |= 1 << photo_id % 8
        others = {file for file in found.new if not is_photo(bucket, file)}
        for file in sorted(others):
            listing.skip(file.key.removeprefix(source.prefix))
        found.new = [file for file in found.new if file not in others]
        if found.differs:
            waiting += [file for file in files if file not in others]
            new += len(found.new)
        if len(waiting) >= min(listing.new, MOST_MATCHED_AT_ONCE):
            enter_waiting(new)
            new = 0
        listing.photos += len(files) - len(others)
        on_step(listing)

    enter_waiting(new)
    _mark_unseen(db, source, last_id, seen)
    return listing


def _mark_unseen(db: Database, source: Source, last_id: int, seen: bytearray) -> None:
    present = sa.select(*photos.c["id", "key"]).where(in_source(source), photos.c.presence == StorageState.PRESENT)
    with db.read() as reading:
        rows = reading.execute(present.where(photos.c.id <= last_id).execution_options(yield_per=10_000))
        unseen = (key for photo_id, key in rows if not seen[photo_id // 8] >> photo_id % 8 & 1)
        for keys in chunked(unseen, KEYS_A_QUERY):
            with db.write() as connection:
                mark_removed(connection, source.bucket, keys)
