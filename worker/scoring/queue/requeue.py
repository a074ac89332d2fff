"""Puts photos back in the queue: failures to be tried again, and decided photos for another bundle."""

from functools import partial

import sqlalchemy as sa
from more_itertools import chunked
from sqlalchemy import Connection

from schemas.labels import UNSETTLED, PhotoState
from schemas.tables.claims import claims
from schemas.tables.ledger import SCORED_AGAIN, decisions, photos
from worker.claims.queries import lock_claims
from worker.claims.refresh import refresh_claims
from worker.db.database import Database, in_values
from worker.db.photo_queries import FAILED, IS_STORED, LATEST_DECISION, WAITING
from worker.scoring.queue.leases import Scope


def retry_failed(db: Database, scope: Scope) -> int:
    """Queues the failed photos in `scope` again, and counts them.

    Leaves out versions that are known to be gone: they come back by themselves if their file does.
    """
    return _requeue(db, sa.and_(scope, FAILED), None)


def rescore(db: Database, scope: Scope, bundle: str, pin: str | None) -> int:
    """Queues the photos in `scope` that another bundle decided. `pin` is stored with them; None means active."""
    with db.write() as connection:
        unpinned = photos.c.bundle.is_distinct_from(pin)
        connection.execute(photos.update().where(WAITING, scope, unpinned).values(bundle=pin, leased_by=None))
    by_other = sa.exists().where(LATEST_DECISION, decisions.c.bundle != bundle)
    return _requeue(db, sa.and_(scope, photos.c.state == PhotoState.DECIDED, by_other), {"bundle": pin})


def in_unsettled_claims() -> Scope:
    unsettled = claims.c.status.in_(UNSETTLED)
    return photos.c.claim_id.in_(sa.select(claims.c.id).where(unsettled))


def _requeue(db: Database, chosen: Scope, values: dict[str, str | None] | None) -> int:
    chosen = sa.and_(chosen, IS_STORED)
    with db.read() as connection:
        ids = connection.scalars(sa.select(photos.c.id).where(chosen).order_by(photos.c.claim_id)).all()

    def some(connection: Connection, ids: list[int]) -> int:
        these = sa.and_(in_values(connection, photos.c.id, ids), chosen)
        claim_ids = set(connection.scalars(sa.select(photos.c.claim_id).where(these)))
        lock_claims(connection, claim_ids)
        again = SCORED_AGAIN | (values or {})
        count = connection.execute(photos.update().where(these).values(again)).rowcount
        refresh_claims(connection, claim_ids)
        return count

    return sum(db.transact(partial(some, ids=batch)) for batch in chunked(ids, 1000))
