"""The worker of a ledger with no broker. It takes the same turns and runs the same jobs as Celery's tasks."""

import logging
import signal
import threading

import sqlalchemy as sa

from schemas.errors import CropclaimError
from schemas.settings import Settings
from worker.db.database import Database, open_database
from worker.jobs.catalogue import scheduled_calls
from worker.jobs.runs import Call, alert_failure, is_due, run_job
from worker.logs import configure_logs
from worker.scoring.pools.processes import end_with_parent
from worker.scoring.scorer import Scorer
from worker.scoring.turns import Turns

log = logging.getLogger(__name__)

IDLE_SECONDS, JOB_POLL_SECONDS = 0.1, 1


def run_embedded(settings: Settings) -> None:
    """Scores and runs the jobs until SIGTERM or SIGINT, by looking at the ledger several times a second."""
    db, stopping = open_database(settings), threading.Event()
    with Scorer(db, settings) as scorer:
        for number in (signal.SIGTERM, signal.SIGINT):
            # From another thread: a handler may run while this one holds the event's lock.
            signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start())
        for call in scheduled_calls(settings):
            threading.Thread(target=_keep_running, args=(db, settings, call, stopping), daemon=True).start()
        turns = Turns(scorer, sa.true(), stopping)
        while not stopping.is_set():
            if not any(turns.take()):
                stopping.wait(IDLE_SECONDS)


def run_beside_server(settings: Settings) -> None:
    """The entry point of the process that `cropclaim serve` starts."""
    configure_logs(settings.log_format, service=True)
    end_with_parent()
    try:
        run_embedded(settings)
    except CropclaimError as error:
        log.error("The worker stopped: %s", error)


def _keep_running(db: Database, settings: Settings, call: Call, stopping: threading.Event) -> None:
    while not stopping.wait(JOB_POLL_SECONDS):
        try:
            if is_due(db, call):
                run_job(db, settings, call, when_due=True)
        except Exception as error:
            is_a_bug = not isinstance(error, CropclaimError)
            log.warning("The job %s failed and will be tried again: %s", call.name, error, exc_info=is_a_bug)
            alert_failure(db, call, error)
