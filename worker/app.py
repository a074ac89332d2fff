"""The Celery app: `celery -A worker.app worker`, `beat`, `inspect` or `flower`. It reads the CROPCLAIM_* settings."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from celery import Celery, signals
from kombu import Queue
from kombu.transport.redis import QoS

from schemas.errors import CropclaimError
from schemas.settings import load_settings
from worker.beat import beat_schedule
from worker.broker import MAINTENANCE_QUEUE, SCORING_QUEUE, check_broker, connection_options, wake_workers
from worker.jobs.catalogue import scheduled_calls
from worker.logs import configure_logs
from worker.tasks import WorkerProcess, register_tasks

RESULT_SECONDS = 6 * 3600


@contextmanager
def _ending_on_error() -> Iterator[None]:
    """Ends the process with the error's one line. Celery would log an error in a signal's handler, and go on."""
    try:
        yield
    except CropclaimError as error:
        sys.exit(f"Error: {error}")


with _ending_on_error():
    settings = load_settings()
process = WorkerProcess(settings)

# Kombu 5.7 tries to give unacknowledged messages back on a connection that it has already torn down, which kills the
# worker when Redis goes away. None needs giving back, since the ledger holds the work.
QoS.restore_at_shutdown = False

app = Celery("cropclaim")
app.conf.update(
    connection_options(settings),
    task_queues=[Queue(name, routing_key=name) for name in (SCORING_QUEUE, MAINTENANCE_QUEUE)],
    task_default_queue=MAINTENANCE_QUEUE,
    task_track_started=True,
    result_expires=RESULT_SECONDS,
    # Threads: one process owns the GPU and starts the decoders, which Celery's forked children may not do.
    worker_pool="threads",
    # A thread for each job, one to score, and one to send on the messages that come meanwhile.
    worker_concurrency=len(scheduled_calls(settings)) + 2,
    # With a limit, one acknowledgement lost in a Redis restart stops the worker consuming for good.
    worker_prefetch_multiplier=0,
    # No task is acknowledged late, so this only silences a warning about Celery 6.
    worker_cancel_long_running_tasks_on_connection_loss=True,
    worker_send_task_events=True,
    worker_redirect_stdouts=False,
    beat_scheduler="worker.beat:Sender",
    beat_schedule=beat_schedule(process),
)
register_tasks(app, process)


def _set_up_logging(loglevel: int, logfile: str | None, **_: Any) -> None:
    configure_logs(settings.log_format, service=True, file=logfile)
    logging.getLogger("celery").setLevel(loglevel)


def _start_beat(**_: Any) -> None:
    with _ending_on_error():
        check_broker(settings)


def _start_worker(**_: Any) -> None:
    """Connects, and loads the model before any message is taken. A worker for maintenance alone loads none."""
    with _ending_on_error():
        check_broker(settings)
        process.start(scoring=SCORING_QUEUE in app.amqp.queues.consume_from)


def _look_for_work(**_: Any) -> None:
    wake_workers(settings)


def _end_turn(**_: Any) -> None:
    process.stopping.set()


def _release_resources(**_: Any) -> None:
    process.resources.close()


signals.setup_logging.connect(_set_up_logging)
signals.beat_init.connect(_start_beat)
signals.celeryd_after_setup.connect(_start_worker)
signals.worker_ready.connect(_look_for_work)
signals.worker_shutting_down.connect(_end_turn)
signals.worker_shutdown.connect(_release_resources)
