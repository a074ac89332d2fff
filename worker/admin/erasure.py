"""Erases claims' photos and personal fields. Scores, findings, amounts and hashes stay, as an anonymous trace."""

import logging
from collections.abc import Collection, Sequence
from datetime import timedelta
from functools import partial

import sqlalchemy as sa
from more_itertools import chunked
from sqlalchemy import Connection

from schemas import limits
from schemas.errors import BadInput, NotFound
from schemas.labels import SETTLED, PaymentState, StorageState, name_key
from schemas.settings import Settings
from schemas.tables.claims import claims, review_queue
from schemas.tables.ledger import photos
from schemas.tables.payments import payment_batches, payments
from worker import clock
from worker.admin.anonymising import anonymise, live_places
from worker.claims.queries import load_claims
from worker.db.database import Database, in_values, wipe_deleted_rows
from worker.intake.places import Place
from worker.policy.programme import current_policy
from worker.storage.base import Address
from worker.storage.copies import current_store, discard, erase_original
from worker.storage.sources import FOLDER, S3, ZIP, Source, open_writable

log = logging.getLogger(__name__)

CLAIMS_AT_ONCE = 100
# Time to send a batch to the bank, and to hear that a transfer failed, before the schedule erases its payees.
AFTER_PAYMENT = timedelta(days=30)
CLOSED = (PaymentState.NOTHING_DUE, PaymentState.PAID, PaymentState.NOT_PAYABLE)


def claims_of_farmer(connection: Connection, farmer: str) -> list[int]:
    """The claims of the farmer with this id, or else with this name."""
    named = sa.select(*claims.c["id", "farmer", "farmer_name"]).where(
        claims.c.farmer.is_not(None) | claims.c.farmer_name.is_not(None)
    )
    rows, wanted = connection.execute(named).all(), name_key(farmer)
    found = [row for row in rows if row.farmer and name_key(row.farmer) == wanted]
    found = found or [row for row in rows if row.farmer_name and name_key(row.farmer_name) == wanted]
    if not found:
        raise NotFound(f"No claim has the farmer {farmer!r}.")
    farmers = {name_key(row.farmer): row.farmer for row in found if row.farmer}
    if len(farmers) > 1:
        raise BadInput(f"Several farmers have that name. Give one's id: {', '.join(sorted(farmers.values()))}.")
    return sorted({row.id for row in found} | {row.id for row in rows if name_key(row.farmer or "") in farmers})


def claims_older_than(connection: Connection, days: int, after_payment: timedelta = timedelta()) -> list[int]:
    """The settled claims that are owed nothing and wait for nobody, and whose last photo is older than `days`."""
    # A released policy may hold any number, and a date that far back cannot be made.
    now, days = clock.now(), min(days, limits.LONGEST_DAYS)
    recent = sa.exists().where(photos.c.claim_id == claims.c.id, photos.c.received_at >= now - timedelta(days=days))
    queued = sa.exists().where(review_queue.c.claim_id == claims.c.id)
    just_paid = sa.select(payments.c.claim_id).join(payment_batches).where(payment_batches.c.at > now - after_payment)
    is_closed = (claims.c.status.in_(SETTLED), claims.c.payment.in_(CLOSED), claims.c.id.not_in(just_paid))
    return list(connection.scalars(sa.select(claims.c.id).where(*is_closed, ~claims.c.erased, ~recent, ~queued)))


def still_owed(connection: Connection, ids: Collection[int]) -> int:
    return sum(claim.payment in (PaymentState.DUE, PaymentState.HELD) for claim in load_claims(connection, ids))


def erase_expired(db: Database, settings: Settings) -> int:
    """Erases the claims that are past the policy's `retention_days`, and counts them."""
    with db.read() as connection:
        days = current_policy(connection).retention_days
        expired = claims_older_than(connection, days, AFTER_PAYMENT) if days else []
    for archive in erase_claims(db, settings, expired, "schedule"):
        log.warning("%s holds photos of erased claims. Delete it.", archive)
    return len(expired)


def erase_claims(db: Database, settings: Settings, ids: Sequence[int], author: str) -> set[str]:
    """Erases claims' files and personal fields. Returns the ZIP files that still hold their photos."""
    if not ids:
        return set()
    with db.read() as connection:
        sources = {
            *connection.scalars(sa.select(claims.c.source).distinct()),
            *(one.rstrip("/") for one in settings.watch),
        }
    archives = set()
    for some in chunked(ids, CLAIMS_AT_ONCE):
        with db.read() as connection:
            known = live_places(connection, some)
        # The files go first, so that a failure can be retried. Then go any that came meanwhile.
        _delete_files(db, settings, known, sources)
        places = db.transact(partial(anonymise, ids=some, author=author))
        _delete_files(db, settings, list(set(places) - set(known)), sources)
        archives |= {place.bucket.removeprefix(ZIP) for place in places if place.bucket.startswith(ZIP)}
    wipe_deleted_rows(db)
    return archives


def _delete_files(db: Database, settings: Settings, places: Sequence[Place], sources: Collection[str]) -> None:
    hashes = {place.sha256 for place in places if place.sha256}
    with db.read() as connection:
        of_others = ~in_values(connection, photos.c.id, {place.photo_id for place in places}) & (
            photos.c.presence != StorageState.ERASED
        )
        shared = set(
            connection.scalars(
                sa.select(photos.c.sha256).where(in_values(connection, photos.c.sha256, hashes), of_others)
            )
        )
    originals = [place for place in places if place.bucket.startswith((FOLDER, S3))]
    try:
        for place in originals:
            erase_original(settings, Address(place.bucket, place.key, place.version, place.size, place.sha256))
        for kept_in, sha256 in {(place.kept_in, place.sha256) for place in places}:
            if sha256 and sha256 not in shared:
                for store in {kept_in or current_store(settings), current_store(settings)}:
                    discard(settings, store, sha256)
    except OSError as error:
        raise BadInput(f"Cannot delete {error.filename}: {error.strerror}.") from None
    for bucket, folder in {(place.bucket, place.key.rpartition("/")[0]) for place in originals}:
        _remove_emptied(settings, bucket, folder, sources)


def _remove_emptied(settings: Settings, bucket: str, folder: str, sources: Collection[str]) -> None:
    """Removes a folder that is now empty, and those above it within its source. Their names may be a farmer's."""
    while folder and str(Source(bucket, folder)) not in sources:
        if not open_writable(bucket, settings).remove_if_empty(f"{folder}/"):
            return
        folder = folder.rpartition("/")[0]
        if not any(str(Source(bucket, folder)).startswith(f"{source}/") for source in sources if source):
            return
