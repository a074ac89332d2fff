"""Takes a photo that keeps breaking the scorer out of the queue. Its claim then goes to a person."""

import logging

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import PhotoState
from schemas.tables.claims import claims
from schemas.tables.ledger import photos
from worker import clock
from worker.claims.queries import lock_claims
from worker.claims.refresh import try_refresh
from worker.db.database import Database
from worker.scoring.queue.leases import QueuedPhoto

log = logging.getLogger(__name__)

# One attempt in a batch, and three alone.
MOST_ATTEMPTS = 4
QUARANTINED = "The file crashes the scorer, and was quarantined. Send the photo again."


def quarantine(db: Database, worker: str, photo: QueuedPhoto) -> None:
    def mark_failed(connection: Connection) -> int:
        claim_id: int = connection.execute(sa.select(photos.c.claim_id).where(photos.c.id == photo.id)).scalar_one()
        lock_claims(connection, [claim_id])
        held = photos.update().where(photos.c.id == photo.id, photos.c.leased_by == worker)
        connection.execute(held.values(state=PhotoState.FAILED, error=QUARANTINED, leased_by=None))
        connection.execute(claims.update().where(claims.c.id == claim_id).values(due_at=clock.now()))
        return claim_id

    log.warning("Photo %d failed: %s", photo.id, QUARANTINED, extra={"photo_id": photo.id})
    # In two transactions, because refreshing its claim may be the very step that the photo breaks.
    try_refresh(db, [db.transact(mark_failed)])
