"""A long-running worker's turn: heat maps first, then waiting photos, then scoring in shadow.

Celery's scoring task takes one turn, and so does each round of the embedded worker's loop.
"""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import sqlalchemy as sa

from schemas.errors import CropclaimError, ModelBroken, Unavailable
from schemas.tables.ledger import photos
from worker.db.database import Query, count
from worker.db.photo_queries import WAITING
from worker.policy.bundle_roles import SHADOW, bundle_in_role, is_persons_trial
from worker.scoring.heat_maps import draw_heat_maps, requested_heat_maps
from worker.scoring.queue.leases import Scope, available_photos
from worker.scoring.scorer import Scorer
from worker.scoring.shadow import score_in_shadow

log = logging.getLogger(__name__)

# A busy worker ends its turn this often, to draw the heat maps that people wait for.
TURN_SECONDS = 8
SHADOW_SECONDS, SHADOW_PAUSE_SECONDS = 1, 10
OUTAGE_PAUSE_SECONDS = 2


class Turn(NamedTuple):
    """What one turn got done."""

    heat_maps: int
    scored: int
    shadowed: int


class Step:
    """One part of a turn. After an outage it is left out for a while, and the other parts go on."""

    def __init__(self, work: Callable[[], int]) -> None:
        self.work, self.resumes_at = work, 0.0

    @property
    def is_paused(self) -> bool:
        return time.monotonic() < self.resumes_at

    def pause(self, seconds: float) -> None:
        self.resumes_at = max(self.resumes_at, time.monotonic() + seconds)

    def run(self) -> int:
        if self.is_paused:
            return 0
        try:
            return self.work()
        except ModelBroken:
            raise
        except CropclaimError as error:
            log.warning("%s", error)
            self.pause(OUTAGE_PAUSE_SECONDS)
            return 0


class Turns:
    """Takes turns with one scorer. Once `stopping` is set, a turn ends with the batches in hand."""

    def __init__(self, scorer: Scorer, scope: Scope, stopping: threading.Event) -> None:
        self.scorer, self.scope, self.stopping = scorer, scope, stopping
        self.heat_maps = Step(lambda: draw_heat_maps(scorer, scope))
        self.scoring, self.shadow = Step(self._score), Step(self._score_in_shadow)
        log.info("Worker %s is ready (%s).", scorer.heartbeat.id, scorer.heartbeat.runtime)

    def take(self) -> Turn:
        heat_maps, scored = self.heat_maps.run(), self.scoring.run()
        # A trial gets only the time that waiting photos leave.
        return Turn(heat_maps, scored, 0 if scored else self.shadow.run())

    def work_remains(self) -> bool:
        """Whether another turn would find a photo to lease or a heat map to draw."""
        with self.scorer.db.read() as connection:
            work = {
                self.scoring: available_photos(connection, self.scope),
                self.heat_maps: requested_heat_maps(self.scope),
            }
            return any(count(connection, query.limit(1)) for step, query in work.items() if not step.is_paused)

    def has_backlog(self) -> bool:
        """Whether more than one batch could be leased, so that another worker would find work too."""
        with self.scorer.db.read() as connection:
            enough = self.scorer.batch_size + 1
            return count(connection, available_photos(connection, self.scope).limit(enough)) == enough

    def _score(self) -> int:
        # Only read first, so that idle workers take no lock. Leased photos count, since their worker may be dead.
        if not self._any(sa.select(photos.c.id).where(WAITING, self.scope)):
            return 0
        if done := self.scorer.drain(self.scope, self._timer(TURN_SECONDS)):
            log.info("Scored %d photos", done)
        if self.scorer.outage:
            raise Unavailable(f"Photos are waiting: {self.scorer.outage}")
        return done

    def _score_in_shadow(self) -> int:
        with self.scorer.db.read() as connection:
            candidate, active = bundle_in_role(connection, SHADOW), bundle_in_role(connection)
            audits_only = not is_persons_trial(connection)
        time_is_up = self._timer(SHADOW_SECONDS)
        done = score_in_shadow(self.scorer, self.scope, candidate, time_is_up, audits_only) if candidate else 0
        if active and not done:
            # The audits from before its promotion can certify it too.
            done = score_in_shadow(self.scorer, self.scope, active, time_is_up, audits_only=True)
        if not done:
            self.shadow.pause(SHADOW_PAUSE_SECONDS)
        return done

    def _any(self, query: Query) -> bool:
        with self.scorer.db.read() as connection:
            return bool(connection.scalar(sa.select(query.exists())))

    def _timer(self, seconds: float) -> Callable[[], bool]:
        """A function that says when the time is up, or the worker is stopping."""
        until = time.monotonic() + seconds
        return lambda: self.stopping.is_set() or time.monotonic() > until
