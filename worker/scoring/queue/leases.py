"""Hands out waiting photos, and takes back those that were not decided.

An attempt is counted before a photo is opened. A photo whose last attempt never ended is a suspect: it is tried
alone, so that a crash can be laid at its door and no other's, and is quarantined if it keeps crashing.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.tables.ledger import photos
from worker.db.database import Query, in_values, shared_now, starts_with
from worker.db.photo_queries import WAITING
from worker.db.rows import fetch_all
from worker.storage.base import Address
from worker.storage.sources import S3, UPLOADS

FRESH_SHARE = 4
RETRY_AFTER = timedelta(seconds=5)

# Literal, like `WAITING`, so that their partial indexes are used.
FRESH, SUSPECT = sa.text("photos.fresh"), sa.text("photos.attempts > 0")
# The photos that a scorer may take.
Scope = sa.ColumnElement[bool]
# What Celery's workers take. A folder is scored by the process that was given it, since other machines cannot see it.
ON_ANY_MACHINE = starts_with(photos.c.bucket, S3) | (photos.c.bucket == UPLOADS)


class QueuedPhoto(NamedTuple):
    """What a scorer needs to know of a photo."""

    id: int
    bucket: str
    key: str
    version: str
    size: int
    sha256: str | None
    kept_in: str | None
    version_id: str | None
    attempts: int
    round: int
    bundle: str | None

    @property
    def address(self) -> Address:
        return Address(self.bucket, self.key, self.version, self.size, self.sha256, self.kept_in, self.version_id)


def lease_batch(connection: Connection, worker: str, scope: Scope, size: int) -> list[QueuedPhoto]:
    """Leases a batch of untried photos.

    The newest fresh photos get part of each batch and the oldest the rest, so that neither kind starves.
    """
    untried = available_photos(connection, scope).where(photos.c.attempts == 0)
    newest = _take(connection, worker, untried.where(FRESH).order_by(photos.c.id.desc()).limit(size // FRESH_SHARE))
    return newest + _take(connection, worker, untried.order_by(photos.c.id).limit(size - len(newest)))


def has_suspects(connection: Connection, scope: Scope) -> bool:
    return connection.scalar(available_photos(connection, scope).where(SUSPECT).limit(1)) is not None


def lease_suspect(connection: Connection, worker: str, scope: Scope) -> list[QueuedPhoto]:
    return _take(connection, worker, available_photos(connection, scope).where(SUSPECT).order_by(photos.c.id).limit(1))


def release_all(connection: Connection, worker: str, *, blameless: bool) -> None:
    attempts = photos.c.attempts - 1 if blameless else photos.c.attempts
    connection.execute(photos.update().where(photos.c.leased_by == worker).values(leased_by=None, attempts=attempts))


def postpone(connection: Connection, worker: str, leased: Sequence[QueuedPhoto], why: str) -> None:
    """Gives photos back for a few seconds, after an outage. That counts against none of them."""
    mine = (photos.c.id.in_([photo.id for photo in leased]), photos.c.leased_by == worker)
    later = {"next_attempt_at": shared_now(connection) + RETRY_AFTER, "error": why}
    connection.execute(photos.update().where(*mine).values(leased_by=None, attempts=photos.c.attempts - 1, **later))


def available_photos(connection: Connection, scope: Scope) -> Query:
    """The ids of the photos that could be leased now."""
    due = sa.or_(photos.c.next_attempt_at.is_(None), photos.c.next_attempt_at <= shared_now(connection))
    return sa.select(photos.c.id).where(WAITING, scope, photos.c.leased_by.is_(None), due)


def _take(connection: Connection, worker: str, chosen: Query) -> list[QueuedPhoto]:
    # Two statements: as a subquery, Postgres may run a SKIP LOCKED ... LIMIT more than once.
    if not (ids := connection.scalars(chosen.with_for_update(key_share=True, skip_locked=True)).all()):
        return []
    taking = (
        photos.update()
        .where(in_values(connection, photos.c.id, ids))
        .values(leased_by=worker, attempts=photos.c.attempts + 1)
    )
    return sorted(fetch_all(connection, QueuedPhoto, taking.returning(*photos.c[QueuedPhoto._fields])))
