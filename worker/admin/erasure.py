"""Erases a claim's photos and personal fields. Scores, findings and hashes stay, as an anonymous trace."""

import logging
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import BadInput, NotFound
from schemas.labels import ClaimStatus, PhotoState, StorageState
from schemas.reasons import Reason
from schemas.settings import Settings
from schemas.tables.claims import claim_folders, claims, notes, review_queue
from schemas.tables.ledger import copies, embeddings, fingerprints, heat_maps, manifest_rows, photos
from worker import clock
from worker.claims.queries import load_claim, lock_claims
from worker.db.activity import log_activity
from worker.db.database import Database, in_values, lock
from worker.db.rows import fetch_all, select_row
from worker.intake.grouping import path_claim_keys
from worker.intake.ledger import INTAKE
from worker.policy.programme import current_policy
from worker.storage.sources import ZIP, open_writable

log = logging.getLogger(__name__)

SETTLED = (ClaimStatus.ASSESSED, ClaimStatus.NO_DAMAGE_FOUND)
PERSONAL = ("plot", "farmer", "submitter", "latitude", "longitude", "extra")
NAMELESS: dict[str, Any] = dict.fromkeys(("key", "name", "search_name"), "erased-" + sa.cast(claims.c.id, sa.Text)) | {
    "source": ""
}


class StoredPhoto(NamedTuple):
    id: int
    bucket: str
    key: str
    presence: StorageState


def claims_of_farmer(connection: Connection, farmer: str) -> list[int]:
    if not (ids := list(connection.scalars(sa.select(claims.c.id).where(claims.c.farmer == farmer)))):
        raise NotFound(f"No claim has the farmer {farmer!r}.")
    return ids


def claims_older_than(connection: Connection, days: int) -> list[int]:
    """The settled claims that wait for nobody, and whose last photo is older than `days`."""
    recent = sa.exists().where(
        photos.c.claim_id == claims.c.id, photos.c.received_at >= clock.now() - timedelta(days=days)
    )
    queued = sa.exists().where(review_queue.c.claim_id == claims.c.id)
    return list(
        connection.scalars(
            sa.select(claims.c.id).where(claims.c.status.in_(SETTLED), ~claims.c.erased, ~recent, ~queued)
        )
    )


def erase_expired(db: Database, settings: Settings) -> int:
    """Erases the claims that are past the policy's `retention_days`, and counts them."""
    with db.read() as connection:
        days = current_policy(connection).retention_days
        expired = claims_older_than(connection, days) if days else []
    for archive in erase_claims(db, settings, expired, "schedule"):
        log.warning("%s holds photos of erased claims. Delete it.", archive)
    return len(expired)


def erase_claims(db: Database, settings: Settings, ids: list[int], author: str) -> set[str]:
    """Erases claims' files and personal fields.

    Deletes the stored files first, so that a failure can be retried. Returns the ZIP files it could not change.
    """
    archives = set()
    for claim_id in ids:
        with db.read() as connection:
            files = [file for file in _photos_of(connection, claim_id) if file.presence != StorageState.ERASED]
        for file in files:
            if file.bucket.startswith(ZIP):
                archives.add(file.bucket.removeprefix(ZIP))
            elif file.presence != StorageState.REPLACED:
                try:
                    open_writable(file.bucket, settings).erase(file.key)
                except OSError as error:
                    raise BadInput(f"Cannot delete {file.key}: {error.strerror}.") from None
        db.transact(partial(_anonymise, claim_id=claim_id, author=author))
    return archives


def _photos_of(connection: Connection, claim_id: int) -> list[StoredPhoto]:
    return fetch_all(connection, StoredPhoto, select_row(StoredPhoto, photos).where(photos.c.claim_id == claim_id))


def _anonymise(connection: Connection, claim_id: int, author: str) -> None:
    lock(connection, INTAKE)
    lock_claims(connection, [claim_id])
    claim, held = load_claim(connection, claim_id), _photos_of(connection, claim_id)
    own = [photo.id for photo in held]
    # Before a manifest came, the photos may have been in claims named after their files or folders.
    former = in_values(
        connection, claims.c.key, {key for photo in held for key in path_claim_keys(photo.bucket, photo.key)}
    )
    connection.execute(claims.update().where(former, claims.c.reason == Reason.EMPTY).values(NAMELESS))
    for table in (embeddings, fingerprints, heat_maps):
        connection.execute(table.delete().where(in_values(connection, table.c.photo_id, own)))
    connection.execute(copies.delete().where(in_values(connection, copies.c.photo_id, own)))
    listed = sa.or_(manifest_rows.c.claim_id == claim_id, in_values(connection, manifest_rows.c.photo_id, own))
    connection.execute(manifest_rows.delete().where(listed))
    for table in (notes, claim_folders, review_queue):
        connection.execute(table.delete().where(table.c.claim_id == claim_id))

    these = photos.update().where(photos.c.claim_id == claim_id)
    connection.execute(
        these.where(photos.c.state == PhotoState.WAITING).values(state=PhotoState.FAILED, error="Erased.")
    )
    unnamed = {
        "bucket": StorageState.ERASED,
        "key": sa.cast(photos.c.id, sa.Text),
        "name": "",
        "presence": StorageState.ERASED,
        "leased_by": None,
    }
    connection.execute(these.values(unnamed | dict.fromkeys(("taken_at", "latitude", "longitude", "device"))))
    trace = NAMELESS | {"erased": True, "blind": False}
    unsettled = {} if claim.status in SETTLED else {"status": ClaimStatus.OPEN, "reason": Reason.ERASED}
    cleared = dict.fromkeys((*PERSONAL, "due_at", "feed_position"))
    connection.execute(claims.update().where(claims.c.id == claim_id).values(trace | unsettled | cleared))
    log_activity(connection, author, "erase", f"claim #{claim_id}, {len(own)} photos")
