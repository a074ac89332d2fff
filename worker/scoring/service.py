"""The loop of a long-running worker, with or without Celery."""

import logging
import signal
import threading
import time
from collections.abc import Callable

import sqlalchemy as sa

from schemas.errors import CropclaimError, Unavailable
from schemas.settings import Settings
from schemas.tables.ledger import heat_maps, photos
from worker.db.database import open_database
from worker.logs import configure_logs
from worker.policy.bundle_roles import SHADOW, bundle_in_role
from worker.schedule import Schedule
from worker.scoring import errands
from worker.scoring.pools.processes import end_with_parent
from worker.scoring.queue.leases import WAITING, Scope
from worker.scoring.scorer import Scorer

log = logging.getLogger(__name__)

# A busy worker pauses this often, to draw the heat maps that people wait for.
TURN_SECONDS = 8
SHADOW_SECONDS, SHADOW_PAUSE_SECONDS = 1, 10
OUTAGE_PAUSE_SECONDS = 2
EMBEDDED_POLL_SECONDS, EMBEDDED_TICK_SECONDS = 0.1, 2


class Service:
    def __init__(self, scorer: Scorer, scope: Scope) -> None:
        self.scorer, self.scope = scorer, scope
        self.woken, self.stopping, self.ticking = threading.Event(), threading.Event(), threading.Lock()
        self.schedule = Schedule(scorer.db, scorer.settings, self.wake)
        self.ticked_at, self.shadow_at = time.monotonic(), 0.0

    def wake(self) -> None:
        self.woken.set()

    def stop(self) -> None:
        """The batches in hand are finished first."""
        self.stopping.set()
        self.wake()

    def tick(self) -> None:
        with self.ticking:
            self.ticked_at = time.monotonic()
            try:
                self.schedule.tick()
            except CropclaimError as error:
                log.warning("%s", error)

    def run(self, poll_seconds: float, tick_seconds: float) -> None:
        """Looks for work when woken, and after `poll_seconds` at the latest. Ticks if nobody else has."""
        log.info("Worker %s is ready (%s).", self.scorer.heartbeat.id, self.scorer.heartbeat.runtime)
        while not self.stopping.is_set():
            self.woken.clear()
            if time.monotonic() - self.ticked_at > tick_seconds:
                self.tick()
            try:
                if not (self._has_work() and self._take_turn()):
                    self.woken.wait(poll_seconds)
            except CropclaimError as error:
                log.warning("%s", error)
                self.stopping.wait(OUTAGE_PAUSE_SECONDS)

    def _has_work(self) -> bool:
        """A look that costs no write."""
        waiting = sa.select(photos.c.id).where(WAITING, self.scope).exists()
        with self.scorer.db.read() as connection:
            wanted = connection.scalar(sa.select(waiting | sa.select(heat_maps).where(errands.NOT_DRAWN).exists()))
        return bool(wanted) or time.monotonic() >= self.shadow_at

    def _take_turn(self) -> bool:
        """Returns whether there may be more to do."""
        errands.draw_heat_maps(self.scorer, self.scope)
        turn_is_over = self._for(TURN_SECONDS)
        if done := self.scorer.drain(self.scope, turn_is_over):
            log.info("Scored %d photos", done)
        if self.scorer.outage:
            raise Unavailable(f"Photos are waiting: {self.scorer.outage}")
        return turn_is_over() or self._score_in_shadow()

    def _score_in_shadow(self) -> bool:
        if time.monotonic() < self.shadow_at:
            return False
        self.shadow_at = time.monotonic() + SHADOW_PAUSE_SECONDS
        with self.scorer.db.read() as connection:
            shadow = bundle_in_role(connection, SHADOW)
        if done := shadow and errands.score_in_shadow(self.scorer, self.scope, shadow, self._for(SHADOW_SECONDS)):
            self.shadow_at = 0
        return bool(done)

    def _for(self, seconds: float) -> Callable[[], bool]:
        until = time.monotonic() + seconds
        return lambda: self.stopping.is_set() or time.monotonic() > until


def run_embedded(settings: Settings) -> None:
    """Scores and runs the schedule with no broker, by looking at the ledger several times a second."""
    with Scorer(open_database(settings), settings) as scorer:
        service = Service(scorer, sa.true())
        for stopping in (signal.SIGTERM, signal.SIGINT):
            # From another thread: a handler may run while this one holds the events' locks.
            signal.signal(stopping, lambda *_: threading.Thread(target=service.stop).start())
        service.run(EMBEDDED_POLL_SECONDS, EMBEDDED_TICK_SECONDS)


def run_beside_server(settings: Settings) -> None:
    """The entry point of the process that `cropclaim serve` starts."""
    configure_logs(settings.log_format, service=True)
    end_with_parent()
    try:
        run_embedded(settings)
    except CropclaimError as error:
        log.error("The worker cannot start: %s", error)
