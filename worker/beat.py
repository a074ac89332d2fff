"""Celery beat's entries: one that wakes a scorer, and one for each periodic job."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from celery.beat import Scheduler
from celery.schedules import schedstate, schedule

from schemas.errors import CropclaimError
from worker.beat_health import note_sent
from worker.broker import MAINTENANCE_QUEUE, SCORE_TASK, SCORING_QUEUE, STALE_SECONDS, WAKE_SECONDS
from worker.jobs.catalogue import scheduled_calls
from worker.jobs.runs import Call, is_due
from worker.tasks import WorkerProcess, task_name

log = logging.getLogger(__name__)

# Beat keeps no file, and sends everything when it starts. The ledger says what is really due.
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
ASK_SECONDS = 5


class Sender(Scheduler):  # type: ignore[misc]
    """A scheduler that only sends. Celery's own would subscribe to each task's result, and never read one."""

    def setup_schedule(self) -> None:
        self.app.conf.update(result_backend=None, result_expires=None)
        super().setup_schedule()

    def apply_async(self, *arguments: Any, **options: Any) -> Any:
        sent = super().apply_async(*arguments, **options)
        note_sent()
        return sent


class WhenDue(schedule):  # type: ignore[misc]
    """The schedule of a job whose period is in the policy. It asks the ledger, so a change needs no restart."""

    def __init__(self, ask: Callable[[], bool]) -> None:
        super().__init__(ASK_SECONDS)
        self.ask = ask

    def is_due(self, last_run_at: datetime) -> Any:
        interval = super().is_due(last_run_at)
        try:
            return schedstate(interval.is_due and self.ask(), interval.next)
        except CropclaimError as error:
            log.warning("%s", error)
            return schedstate(False, ASK_SECONDS)


def beat_schedule(process: WorkerProcess) -> dict[str, dict[str, Any]]:
    wake = {"task": SCORE_TASK, "schedule": WAKE_SECONDS, "options": {"queue": SCORING_QUEUE, "expires": STALE_SECONDS}}
    entries = {call.name: _entry(process, call) for call in scheduled_calls(process.settings)} | {"score": wake}
    return {name: entry | {"last_run_at": LONG_AGO} for name, entry in entries.items()}


def _entry(process: WorkerProcess, call: Call) -> dict[str, Any]:
    seconds = call.job.seconds
    if callable(seconds):
        timing, expires = WhenDue(lambda: is_due(process.db, call)), float(STALE_SECONDS)
    else:
        timing, expires = schedule(seconds), max(seconds, STALE_SECONDS)
    return {
        "task": task_name(call.job),
        "args": call.arguments,
        "kwargs": {"when_due": True},
        "schedule": timing,
        "options": {"queue": MAINTENANCE_QUEUE, "expires": expires},
    }
