"""Enters stored files in the ledger. Entering one twice changes nothing."""

from collections.abc import Sequence
from functools import partial

from sqlalchemy import Connection

from schemas.labels import GroupedBy, StorageState
from worker.claims.corrections import check_stands
from worker.claims.queries import load_claim, lock_claims
from worker.claims.refresh import refresh_claims
from worker.db.database import INTAKE_LOCK, Database, lock
from worker.intake.delivery import Delivery, Intake, Placement, Receipt, add_photos, note_known_files, read_files
from worker.intake.grouping import is_regrouped, place_by_path
from worker.intake.open_rows import bind_rows, meet_open_rows
from worker.intake.places import Comparison
from worker.storage.base import StoredFile


def enter(db: Database, intake: Intake, files: Sequence[StoredFile], into: int | None = None) -> Receipt:
    """Reads files and puts each in a claim: `into`, or that of a manifest's row, or else that of its path."""
    delivery = read_files(db, intake, list({file.key: file for file in files}.values()))
    return db.transact(partial(_enter, delivery=delivery, into=into))


def has_news(connection: Connection, intake: Intake, found: Comparison) -> bool:
    """Whether entering the compared files would change anything."""
    known = found.known.values()
    return bool(
        found.new
        or any(place.presence != StorageState.PRESENT or intake.reader.must_read_again(place) for place in known)
        or is_regrouped(connection, intake.source, known)
    )


def _enter(connection: Connection, delivery: Delivery, into: int | None) -> Receipt:
    lock(connection, INTAKE_LOCK)
    found, touched = note_known_files(connection, delivery)
    new_keys = [file.key for file in found.new]
    meetings = meet_open_rows(connection, delivery.intake.source, [] if into else new_keys)
    placements = _retakes(found) | {
        key: Placement(rows[0].row.claim_id, GroupedBy.MANIFEST) for key, rows in meetings.by_key.items()
    }
    if into:
        check_stands(load_claim(connection, into))
        placements = dict.fromkeys(new_keys, Placement(into, GroupedBy.MANIFEST))
    unplaced = [delivery.addresses[file.key] for file in found.new if file.key not in placements]
    by_path, regrouped = place_by_path(connection, delivery, unplaced, found.known.values())
    placements = {file.key: placements.get(file.key) or by_path[file.key] for file in found.new}
    claim_ids = {placement.claim_id for placement in placements.values()}
    lock_claims(connection, claim_ids)
    photo_of, new = add_photos(connection, delivery, placements)
    refresh_claims(connection, touched | regrouped | claim_ids | bind_rows(connection, meetings, photo_of))
    return Receipt(new, len(delivery.erased_keys))


def _retakes(found: Comparison) -> dict[str, Placement]:
    """The files that overwrote a listed photo which was of no use. Any other may be another farmer's."""
    latest = {key: places[-1] for key, places in found.earlier.items() if places}
    return {
        key: Placement(old.claim_id, old.tie)
        for key, old in latest.items()
        if old.needs_retake and old.tie != GroupedBy.FOLDER
    }
