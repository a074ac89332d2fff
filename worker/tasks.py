"""Celery's tasks: one that scores for a turn, and one for each periodic job."""

import logging
import threading
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from celery import Celery
from celery.worker import state as worker_state

from schemas.errors import ModelBroken, Unavailable
from schemas.settings import Settings
from worker.broker import MAINTENANCE_QUEUE, SCORE_TASK, SCORING_QUEUE, wake_workers
from worker.db.database import Database, open_database
from worker.jobs.catalogue import all_jobs
from worker.jobs.runs import Call, Job, Result, alert_failure, run_job
from worker.scoring.queue.heartbeat import live_workers
from worker.scoring.queue.leases import ON_ANY_MACHINE
from worker.scoring.scorer import Scorer
from worker.scoring.turns import Turns

log = logging.getLogger(__name__)

# After 2, 4 and 8 seconds. A job that still fails raises an alert.
RETRIES, FIRST_RETRY_SECONDS = 3, 2


def task_name(job: Job) -> str:
    return f"cropclaim.{job.name}"


class WorkerProcess:
    """What the tasks of one process share: the database, and one scorer that they take turns with."""

    turns: Turns

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.stopping, self.scoring, self.resources = threading.Event(), threading.Lock(), ExitStack()

    @cached_property
    def db(self) -> Database:
        return open_database(self.settings)

    def start(self, scoring: bool) -> None:
        """Opens the database. For `scoring`, also loads the active bundle and starts the decoders."""
        db = self.db
        if scoring:
            scorer = self.resources.enter_context(Scorer(db, self.settings, takes_messages=True))
            self.turns = Turns(scorer, ON_ANY_MACHINE, self.stopping)


def register_tasks(app: Celery, process: WorkerProcess) -> None:
    def score(offers_left: int | None = None) -> Result | None:
        """Leases, scores and commits for one turn, and queues itself again while work remains."""
        try:
            return _score(process, offers_left)
        except Unavailable as error:
            log.warning("%s", error)
        except ModelBroken as error:
            log.error("%s The worker stops, so that it can be started afresh.", error, exc_info=True)
            process.stopping.set()
            # What Celery's own signal handlers do. The value is the exit status.
            worker_state.should_stop = 1
        return None

    app.task(score, name=SCORE_TASK, queue=SCORING_QUEUE, ignore_result=True, shared=False)
    for job in all_jobs(process.settings):
        _register_job(app, process, job)


def _score(process: WorkerProcess, offers_left: int | None) -> Result | None:
    while not process.stopping.is_set() and process.scoring.acquire(blocking=False):
        try:
            if process.turns.has_backlog():
                # Each worker that starts on a backlog calls in one more, until all are busy.
                wake_workers(process.settings)
            turn = process.turns.take()
        finally:
            process.scoring.release()
        # Asked after the release, so that a photo whose own message met a busy scorer is not left waiting.
        work_remains = turn.shadowed or process.turns.work_remains()
        # While Redis is down it cannot queue itself, and takes the next turn as well.
        if not work_remains or wake_workers(process.settings):
            return turn._asdict()
    _offer_to_another_worker(process, offers_left)
    return None


def _offer_to_another_worker(process: WorkerProcess, offers_left: int | None) -> None:
    """Sends on a message that met a busy scorer. Redis serves workers in rotation, so it soon meets any idle one."""
    if offers_left is None:
        with process.db.read() as connection:
            others = sum(worker.takes_messages for worker in live_workers(connection, process.settings)) - 1
        offers_left = 2 * others
    if offers_left > 0:
        wake_workers(process.settings, offers_left - 1)


def _register_job(app: Celery, process: WorkerProcess, job: Job) -> None:
    def run(task: Any, *arguments: str, when_due: bool = False) -> Result | None:
        call, retries = Call(job, arguments), task.request.retries
        try:
            # A retry is not too early: it repeats the very run that failed.
            return run_job(process.db, process.settings, call, when_due and not retries)
        except Exception as error:
            if retries < RETRIES:
                log.warning("The job %s failed and will be tried again: %s", call.name, error)
                raise task.retry(exc=error, countdown=FIRST_RETRY_SECONDS * 2**retries, expires=None) from error
            alert_failure(process.db, call, error)
            raise

    run.__doc__ = job.function.__doc__
    app.task(run, name=task_name(job), queue=MAINTENANCE_QUEUE, bind=True, max_retries=RETRIES, shared=False)
