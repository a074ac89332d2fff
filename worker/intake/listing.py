"""Lists a source into the ledger: a query for each thousand keys, and two bits of memory for each known photo."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby

import sqlalchemy as sa
from more_itertools import chunked, constrained_batches, flatten

from schemas import limits
from schemas.errors import BadInput
from schemas.labels import StorageState
from schemas.settings import Settings
from schemas.tables.ledger import other_places, photos
from worker.db.database import Database
from worker.db.photo_queries import PLACES
from worker.images.errors import Unreadable
from worker.intake.delivery import Intake
from worker.intake.importing import Sender, import_manifest
from worker.intake.ledger import enter, has_news
from worker.intake.manifest import ClaimManifest
from worker.intake.places import compare, mark_removed, under
from worker.intake.reading import FileReader
from worker.intake.setting_aside import files_aside
from worker.storage.base import Bucket, Gone, StoredFile
from worker.storage.copies import is_copy
from worker.storage.names import PHOTO_SIGNATURE, has_no_known_type, is_litter, is_photo_name
from worker.storage.sources import Source, open_bucket

KEYS_A_QUERY = 1000
# A listing that finds more new photos than this at once has found a backlog.
MOST_FRESH = 200


@dataclass
class Listing:
    photos: int = 0
    new: int = 0
    erased: int = 0
    erased_claims: int = 0
    other_files: int = 0
    first_other_files: list[str] = field(default_factory=list)
    # How many images the manifest kept out, for each reason.
    set_aside: dict[str, int] = field(default_factory=dict)

    def skip(self, path: str) -> None:
        self.other_files += 1
        if len(self.first_other_files) < 5:
            self.first_other_files.append(path)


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
    manifest: tuple[ClaimManifest, Sender] | None = None,
) -> Listing:
    """Enters what is new in a source, and notes what is gone. With a manifest, every key is held in memory."""
    intake, listing = Intake(FileReader(settings), source, bundle=bundle), Listing()
    with db.read() as connection:
        last_ids = [connection.scalar(sa.select(sa.func.max(table.c.id))) or 0 for table in (photos, other_places)]
    seen = bytearray((2 * max(last_ids) + 1) // 8 + 1)
    chunks: Iterable[list[StoredFile]] = _photo_files(db, settings, source, listing)
    # The manifest goes first, so that no photo is ever judged as part of the wrong claim.
    if manifest:
        every_file = list(flatten(chunks))
        aside = files_aside(manifest[0], every_file, source.prefix)
        fresh_intake = replace(intake, fresh=len(every_file) <= MOST_FRESH)
        receipt = import_manifest(db, fresh_intake, manifest[0], aside.matchable, manifest[1])
        chunks = in_whole_folders(_without_those_aside(db, source, every_file, aside.why, listing))
        listing.new, listing.erased_claims = receipt.new, receipt.erased
    for files in chunks:
        with db.read() as connection:
            found = compare(connection, source.bucket, files)
            must_enter = has_news(connection, intake, found)
        if must_enter:
            receipt = enter(db, replace(intake, fresh=listing.new + len(found.new) <= MOST_FRESH), files)
            listing.new += receipt.new
            listing.erased += receipt.erased
            with db.read() as connection:
                found = compare(connection, source.bucket, files)
        for number in (place.number for place in found.known.values() if place.number < 8 * len(seen)):
            seen[number // 8] |= 1 << number % 8
        listing.photos += len(files)
        on_step(listing)
    _mark_unseen(db, source, last_ids, seen)
    return listing


def _photo_files(db: Database, settings: Settings, source: Source, listing: Listing) -> Iterator[list[StoredFile]]:
    """The source's photo files, about a thousand at a time. Other files are counted."""
    bucket = open_bucket(source.bucket, settings)
    for chunk in in_whole_folders(bucket.files(source.prefix)):
        files = []
        for file in chunk:
            if is_litter(path := file.key.removeprefix(source.prefix)) or is_copy(settings, source.bucket, file.key):
                continue
            if len(file.key.encode()) > limits.KEY_BYTES:
                raise BadInput(f"A path is longer than {limits.KEY_BYTES} bytes: {file.key[:200]}...")
            if may_be_photo(path):
                files.append(file)
            else:
                listing.skip(path)
        if unnamed := [file for file in files if not is_photo_name(file.key)]:
            with db.read() as connection:
                unnamed = compare(connection, source.bucket, unnamed).new
        others = {file for file in unnamed if not is_photo(bucket, file)}
        for file in sorted(others):
            listing.skip(file.key.removeprefix(source.prefix))
        yield [file for file in files if file not in others]


def _without_those_aside(
    db: Database, source: Source, files: list[StoredFile], why: dict[str, str], listing: Listing
) -> list[StoredFile]:
    """Counts the files that are set aside, and returns the rest. One that was entered earlier is never withdrawn."""
    with db.read() as connection:
        known = compare(connection, source.bucket, [file for file in files if file.key in why]).known
    stays = " It was entered earlier, and stays in its claim."
    listing.set_aside = dict(Counter(reason + (stays if key in known else "") for key, reason in why.items()))
    return [file for file in files if file.key not in why or file.key in known]


def in_whole_folders(files: Iterable[StoredFile]) -> Iterator[list[StoredFile]]:
    """Chunks that cut through no folder of a usual size, since a moved claim is recognised by all of its files."""
    folders = (chunked(inside, KEYS_A_QUERY) for _, inside in groupby(files, lambda file: file.key.rpartition("/")[0]))
    for parts in constrained_batches(flatten(folders), KEYS_A_QUERY):
        yield list(flatten(parts))


def _mark_unseen(db: Database, source: Source, last_ids: list[int], seen: bytearray) -> None:
    """Marks the places that the listing did not find. Those that were entered since it began are left alone."""
    present = sa.select(*PLACES.c["number", "key"]).where(
        under(PLACES, source), PLACES.c.presence == StorageState.PRESENT
    )
    with db.read() as reading:
        rows = reading.execute(present.execution_options(yield_per=10_000))
        earlier = ((number, key) for number, key in rows if number // 2 <= last_ids[number % 2])
        unseen = (key for number, key in earlier if not seen[number // 8] >> number % 8 & 1)
        for keys in chunked(unseen, KEYS_A_QUERY):
            with db.write() as connection:
                mark_removed(connection, source.bucket, keys)
