"""Sees one source's waiting photos through: in this process, or by waiting for the Celery workers."""

import logging
import time
from collections.abc import Callable

import sqlalchemy as sa

from schemas.errors import Unavailable
from schemas.settings import Settings
from schemas.tables.ledger import photos
from worker.broker import WAKE_SECONDS, wake_workers
from worker.db.database import Database, count
from worker.db.photo_queries import WAITING
from worker.intake.places import in_source
from worker.scoring.queue.heartbeat import live_workers
from worker.storage.sources import Source

log = logging.getLogger(__name__)

# How long to go without a single photo decided before giving up. The photos stay queued.
STALL_SECONDS, NO_WORKER_SECONDS = 120, 45
STAY_QUEUED = "The photos stay queued; run the command again to go on."
OnProgress = Callable[[int], None]


def uses_workers(settings: Settings, source: Source) -> bool:
    return bool(settings.broker_url) and source.is_remote


def count_waiting(db: Database, source: Source) -> int:
    with db.read() as connection:
        return count(connection, sa.select(photos.c.id).where(WAITING, in_source(source)))


def score_here(db: Database, settings: Settings, source: Source, bundle: str | None, on_progress: OnProgress) -> None:
    from worker.scoring.scorer import Scorer

    with Scorer(db, settings, bundle) as scorer:
        stalled_since = time.monotonic()
        while True:
            if scorer.drain(in_source(source), on_batch=on_progress):
                stalled_since = time.monotonic()
            if not count_waiting(db, source):
                return
            if time.monotonic() - stalled_since > (NO_WORKER_SECONDS if scorer.outage else STALL_SECONDS):
                raise Unavailable(f"{_last_error(db, source) or 'Another process holds the rest.'} {STAY_QUEUED}")
            time.sleep(0.2)


def await_workers(db: Database, settings: Settings, source: Source, on_progress: OnProgress) -> None:
    waiting, stalled_since, woken_at = count_waiting(db, source), time.monotonic(), 0.0
    listening, announced = 0, False
    while waiting:
        started = time.monotonic()
        try:
            if started - woken_at > WAKE_SECONDS:
                with db.read() as connection:
                    listening = sum(worker.takes_messages for worker in live_workers(connection, settings))
                wake_workers(settings)
                woken_at = started
            if (left := count_waiting(db, source)) != waiting:
                on_progress(waiting - left)
                waiting, stalled_since = left, started
        except Unavailable as error:
            log.warning("%s", error)
            time.sleep(1)
        if not listening and not announced:
            log.warning("No worker is running yet. Start one with `cropclaim worker`.")
            announced = True
        if started - stalled_since > (STALL_SECONDS if listening else NO_WORKER_SECONDS):
            why = _last_error(db, source) or ("The workers make no progress." if listening else "No worker is running.")
            raise Unavailable(f"{why} {STAY_QUEUED}")
        # Counting a large backlog is not free, so it takes a twentieth of the time at most.
        if waiting:
            time.sleep(max(0.2, 20 * min(0.25, time.monotonic() - started)))


def _last_error(db: Database, source: Source) -> str | None:
    errors = sa.select(photos.c.error).where(WAITING, in_source(source), photos.c.error.is_not(None))
    with db.read() as connection:
        error: str | None = connection.scalar(errors.limit(1))
    return error
