"""Takes everything personal about some claims out of the ledger."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa
from more_itertools import map_reduce
from sqlalchemy import Connection

from schemas.labels import SETTLED, ClaimStatus, GroupedBy, PaymentState, PhotoState, StorageState
from schemas.reasons import Reason
from schemas.rows import ClaimRow
from schemas.tables.claims import claim_changes, claim_folders, claims, erased_names, notes, review_queue
from schemas.tables.ledger import embeddings, fingerprints, heat_maps, manifest_rows, other_places, photos
from schemas.tables.payments import payees, payment_decisions, payments, returns, rulings
from worker.claims.corrections import changes_of
from worker.claims.identity import erased_digest
from worker.claims.queries import load_claims, lock_claims
from worker.claims.refresh import refresh_claims
from worker.claims.relations import assessed_claims_on
from worker.db.activity import log_activity
from worker.db.bulk import insert_each
from worker.db.database import INTAKE_LOCK, in_values, lock
from worker.intake.paths import keys_from_path
from worker.intake.places import Place, load_places
from worker.intake.receipts import forget_items
from worker.scoring.reuse import FINGERPRINTS_LOCK

PERSONAL = (
    "plot",
    "plot_key",
    "farmer",
    "farmer_name",
    "phone",
    "payee",
    "submitter",
    "latitude",
    "longitude",
    "extra",
)
NAMELESS: dict[str, Any] = dict.fromkeys(("key", "name", "search_name"), "erased-" + sa.cast(claims.c.id, sa.Text))


def live_places(connection: Connection, claim_ids: Collection[int]) -> list[Place]:
    """Every place of these claims' photos that are not yet erased."""
    chosen = in_values(connection, photos.c.claim_id, claim_ids) & (photos.c.presence != StorageState.ERASED)
    return load_places(connection, lambda _: chosen)


def anonymise(connection: Connection, ids: Sequence[int], author: str) -> list[Place]:
    """Anonymises claims, with those that were merged into them. Returns where their photos lay."""
    lock(connection, INTAKE_LOCK)
    places = live_places(connection, ids)
    # Before a manifest came, the photos may have been in claims named after their files or folders.
    former = in_values(connection, claims.c.key, {key for place in places for key in keys_from_path(place)})
    absorbed = (former & (claims.c.photos == 0)) | in_values(connection, claims.c.merged_into, ids)
    every_id = {*ids, *connection.scalars(sa.select(claims.c.id).where(absorbed))}
    lock_claims(connection, every_id)
    found = [claim for claim in load_claims(connection, every_id) if not claim.erased]
    _remember_names(connection, found)
    _erase_photos(connection, {place.photo_id for place in places})
    _erase_history(connection, every_id)
    forget_items(connection, every_id, {place.photo_id for place in places})

    these = claims.update().where(in_values(connection, claims.c.id, every_id))
    cleared = dict.fromkeys((*PERSONAL, "due_at", "feed_position", "photo_due", "retakes"))
    connection.execute(
        these.values(
            NAMELESS | cleared | {"source": "", "search_text": "", "erased": True, "blind": False, "watched": False}
        )
    )
    unsettled = (claims.c.status.not_in(SETTLED), claims.c.reason != Reason.EMPTY)
    connection.execute(these.where(*unsettled).values(status=ClaimStatus.OPEN, reason=Reason.ERASED))
    unpaid = claims.c.payment.not_in((PaymentState.PAID, PaymentState.NOTHING_DUE, PaymentState.OVERPAID))
    connection.execute(these.where(unpaid).values(payment=PaymentState.NOT_PAYABLE, why_unpaid="It was erased."))
    refresh_claims(connection, assessed_claims_on(connection, {claim.plot_key for claim in found}))
    for claim in (claim for claim in found if claim.id in ids):
        log_activity(connection, author, "erase", f"claim #{claim.id}, {claim.photos} photos")
    return places


def _remember_names(connection: Connection, found: Sequence[ClaimRow]) -> None:
    """Keeps a hash of each name and season that the claims have had, so that no old manifest brings them back."""
    named = [claim for claim in found if claim.tie != GroupedBy.ALONE]
    changes = map_reduce(
        changes_of(connection, [claim.id for claim in named]),
        lambda one: (one.claim_id, one.field),
        lambda one: one.old,
    )
    digests = {
        erased_digest(name, season)
        for claim in named
        for name in filter(None, (claim.name, *changes.get((claim.id, "name"), ())))
        for season in (None, claim.season, *changes.get((claim.id, "season"), ()))
    }
    insert_each(connection, erased_names, [{"sha256": digest} for digest in digests], skip_known=True)


def _erase_photos(connection: Connection, ids: Collection[int]) -> None:
    """Each photo keeps its hash and its copies in other claims, so that it backs no second payment."""
    # A scorer that holds one of these photos stores its thumbnail before this, or not at all.
    lock(connection, FINGERPRINTS_LOCK)
    these = photos.update().where(in_values(connection, photos.c.id, ids))
    connection.execute(
        these.where(photos.c.state == PhotoState.WAITING).values(state=PhotoState.FAILED, error="Erased.")
    )
    unnamed = {
        "bucket": StorageState.ERASED,
        "key": sa.cast(photos.c.id, sa.Text),
        "name": "",
        "presence": StorageState.ERASED,
    }
    cleared = dict.fromkeys(("leased_by", "kept_in", "version_id", "taken_at", "latitude", "longitude", "device"))
    connection.execute(these.values(unnamed | cleared))
    for table in (embeddings, fingerprints, heat_maps, other_places, manifest_rows):
        connection.execute(table.delete().where(in_values(connection, table.c.photo_id, ids)))


def _erase_history(connection: Connection, ids: Collection[int]) -> None:
    """Takes out what people typed, and the payees of batches. Who did what, and when, stays."""

    def of_claims(table: sa.Table) -> sa.ColumnElement[bool]:
        return in_values(connection, table.c.claim_id, ids)

    for table in (manifest_rows, notes, claim_folders, review_queue):
        connection.execute(table.delete().where(of_claims(table)))
    is_personal = claim_changes.c.field.in_(("name", *PERSONAL))
    connection.execute(claim_changes.update().where(of_claims(claim_changes), is_personal).values(old=None, new=None))
    connection.execute(payment_decisions.update().where(of_claims(payment_decisions)).values(reason=""))
    connection.execute(
        rulings.update().where(of_claims(rulings) | in_values(connection, rulings.c.other_id, ids)).values(reason="")
    )
    paid = sa.select(payments.c.reference).where(of_claims(payments))
    connection.execute(returns.update().where(returns.c.reference.in_(paid)).values(reason=""))
    connection.execute(payees.delete().where(payees.c.reference.in_(paid)))
