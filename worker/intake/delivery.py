"""Files that have been read, and how they become photos once their claims are known."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import GroupedBy, PhotoState, StorageState
from schemas.tables.ledger import BACK_IN_QUEUE, other_places, photos
from worker import clock
from worker.claims.queries import lock_claims
from worker.db.bulk import insert_each, update_each
from worker.db.database import Database, in_values
from worker.intake.places import Comparison, Place, compare, load_places, load_twins, update_places
from worker.intake.reading import FileReader
from worker.storage.base import Address, StoredFile
from worker.storage.names import file_name
from worker.storage.sources import Source


class Placement(NamedTuple):
    claim_id: int
    tie: GroupedBy


@dataclass
class Receipt:
    """What entering some files did."""

    new: int = 0
    # Files and listed claims that were left out because they had been erased.
    erased: int = 0
    claim_ids: set[int] = field(default_factory=set)

    def add(self, other: "Receipt") -> None:
        self.new += other.new
        self.erased += other.erased
        self.claim_ids |= other.claim_ids


@dataclass(frozen=True)
class Intake:
    """Where files come from, and how they are to be scored. `fresh` ones go ahead of a backlog."""

    reader: FileReader
    source: Source
    fresh: bool = False
    bundle: str | None = None


@dataclass(frozen=True)
class Delivery:
    """Some files, with all that storage can tell about them. Asking it is slow, so that comes before any lock."""

    intake: Intake
    files: Sequence[StoredFile]
    addresses: dict[str, Address]
    erased_keys: set[str]
    # Of the places where these files' bytes lay before, the numbers of those that no longer hold them.
    vacated: set[int]


def read_files(db: Database, intake: Intake, files: Sequence[StoredFile]) -> Delivery:
    reader, bucket = intake.reader, intake.source.bucket
    with db.read() as connection:
        known = compare(connection, bucket, files).known
    read = reader.read(bucket, [one for one in files if one.key not in known or reader.must_read_again(known[one.key])])
    new = [file for file in read if file.key not in known]
    with db.read() as connection:
        erased, in_use = _erased_hashes(connection, {file.sha256 for file in new})
        twins = load_twins(connection, {file.sha256 for file in new} - erased)
    reader.discard([file for file in new if file.sha256 in erased - in_use])
    erased_keys = {file.key for file in new if file.sha256 in erased}
    addresses = {file.key: file for file in read if file.key not in erased_keys}
    vacated = reader.vacated([place for places in twins.values() for place in places])
    return Delivery(intake, [file for file in files if file.key not in erased_keys], addresses, erased_keys, vacated)


def _erased_hashes(connection: Connection, hashes: Collection[str | None]) -> tuple[set[str], set[str]]:
    """Those of the hashes that an erased photo had, and those of them that a photo of another claim still has."""
    is_erased = photos.c.presence == StorageState.ERASED
    query = sa.select(photos.c.sha256, is_erased).where(in_values(connection, photos.c.sha256, filter(None, hashes)))
    found = connection.execute(query.distinct()).all()
    return {sha256 for sha256, erased in found if erased}, {sha256 for sha256, erased in found if not erased}


def note_known_files(connection: Connection, delivery: Delivery) -> tuple[Comparison, set[int]]:
    """Brings known places up to date. Returns how the files then compare, and the claims that need a refresh."""
    found = compare(connection, delivery.intake.source.bucket, delivery.files)
    changes = {key: place.version for key, place in found.known.items() if place.presence != StorageState.PRESENT}
    found.new = [file for file in found.new if file.key in delivery.addresses]
    # A file that was only touched, or restored from a backup, has a new version and the same bytes.
    for file in found.new:
        sha256 = delivery.addresses[file.key].sha256
        if same := next((old for old in found.earlier.get(file.key, ()) if sha256 and old.sha256 == sha256), None):
            found.earlier[file.key].remove(same)
            found.known[file.key], changes[file.key] = same, file.version
    found.new = [file for file in found.new if file.key not in found.known]
    replaced = [old for places in found.earlier.values() for old in places if old.presence != StorageState.REPLACED]
    read = {
        key: file
        for key, file in delivery.addresses.items()
        if file.sha256 and key in found.known and found.known[key].sha256 in (None, file.sha256)
    }
    changed = [found.known[key] for key in changes.keys() | read.keys()]
    lock_claims(connection, touched := {place.claim_id for place in changed + replaced})
    update_places(connection, [(old, {"presence": StorageState.REPLACED.value}) for old in replaced])
    present = {"presence": StorageState.PRESENT.value}
    update_places(connection, [(found.known[key], present | {"version": version}) for key, version in changes.items()])
    update_each(connection, photos, [_with_copy(found.known[key], file) for key, file in read.items()])
    _try_again(connection, changed)
    return found, touched


def add_photos(
    connection: Connection, delivery: Delivery, placements: dict[str, Placement]
) -> tuple[dict[str, int], int]:
    """Enters new files in their locked claims. Returns each one's photo, and how many photos are new.

    Bytes that a claim already has make no new photo. Only their place is noted.
    """
    if not placements:
        return {}, 0
    intake, files = delivery.intake, [delivery.addresses[key] for key in placements]
    in_claims = in_values(connection, photos.c.claim_id, {placement.claim_id for placement in placements.values()})
    alike = in_claims & in_values(connection, photos.c.sha256, filter(None, {file.sha256 for file in files}))
    held = {(old.claim_id, old.sha256): old for old in load_places(connection, lambda _: alike) if old.is_first}

    def identity(file: Address) -> tuple[int, str]:
        return placements[file.key].claim_id, file.sha256 or file.key

    firsts = {identity(file): file for file in reversed(files)}
    shared = {"received_at": clock.now(), "fresh": intake.fresh, "bundle": intake.bundle}
    rows = [
        shared | file._asdict() | placements[file.key]._asdict() | {"name": file_name(file.key)}
        for file in files
        if identity(file) not in held and firsts[identity(file)] is file
    ]
    made = {row.key: row.id for row in insert_each(connection, photos, rows, returning=("key", "id"))}
    photo_of = {file.key: made.get(firsts[identity(file)].key) or held[identity(file)].photo_id for file in files}
    again = [(held[key], file) for key, file in firsts.items() if key in held]
    moved = _move_first_places(connection, again, delivery.vacated)
    further = [_place_row(photo_of[file.key], file) for file in files if file.key not in made and file.key not in moved]
    insert_each(connection, other_places, further)
    return photo_of, len(made)


def _move_first_places(connection: Connection, again: list[tuple[Place, Address]], vacated: set[int]) -> set[str]:
    """Makes a new place a photo's first, where the photo has left the old one or may not be scored from it."""
    moves = [
        (old, file)
        for old, file in again
        if old.number in vacated or (old.state != PhotoState.DECIDED and old.bucket != file.bucket)
    ]
    update_each(connection, photos, [_with_copy(old, file) for old, file in again])
    rows = [
        file._asdict() | {"kept_in": file.kept_in or old.kept_in, "id": old.photo_id, "name": file_name(file.key)}
        for old, file in moves
    ]
    update_each(connection, photos, [row | {"presence": StorageState.PRESENT.value} for row in rows])
    left = []
    for old, _ in moves:
        was_removed = old.number in vacated and old.presence == StorageState.PRESENT
        left.append(_place_row(old.photo_id, old, StorageState.REMOVED if was_removed else old.presence))
    insert_each(connection, other_places, left)
    _try_again(connection, [old for old, _ in moves])
    return {file.key for _, file in moves}


def _with_copy(place: Place, file: Address) -> dict[str, object]:
    """A photo's hash and copy, once the file at one of its places has been read."""
    is_own_place = place.is_first and (place.bucket, place.key) == (file.bucket, file.key)
    version_id = file.version_id if is_own_place else place.version_id
    return {
        "id": place.photo_id,
        "sha256": file.sha256,
        "kept_in": place.kept_in or file.kept_in,
        "version_id": version_id,
    }


def _place_row(photo_id: int, at: Address | Place, presence: StorageState = StorageState.PRESENT) -> dict[str, object]:
    return {"photo_id": photo_id, "bucket": at.bucket, "key": at.key, "version": at.version, "presence": presence.value}


def _try_again(connection: Connection, places: Sequence[Place]) -> None:
    if failed := [place.photo_id for place in places if place.state == PhotoState.FAILED]:
        connection.execute(photos.update().where(in_values(connection, photos.c.id, failed)).values(BACK_IN_QUEUE))
