"""The Celery worker. Its tasks only wake the scoring loop and tick the schedule, so each is over at once."""

import logging
import os
import signal
import socket
import threading

from schemas.settings import Settings
from schemas.tables.ledger import photos
from worker.broker import SCORE, TICK, celery_app, check_broker
from worker.db.database import open_database, starts_with
from worker.scoring.scorer import Scorer
from worker.scoring.service import Service
from worker.storage.sources import S3

log = logging.getLogger(__name__)

# With Redis down, or beat stopped, the worker looks at the ledger and at the schedule by itself, only less often.
POLL_SECONDS, SILENT_BEAT_SECONDS = 2, 20


def run_worker(settings: Settings) -> None:
    """One process, in Celery's solo pool: it owns the GPU, and its decoders are processes with a time limit."""
    check_broker(settings)
    app, crashed = celery_app(settings), threading.Event()
    with Scorer(open_database(settings), settings, takes_messages=True) as scorer:
        # A folder is scored by the process that was given it: other machines cannot see it.
        service = Service(scorer, starts_with(photos.c.bucket, S3))

        def score() -> None:
            service.wake()

        def tick() -> None:
            service.tick()

        def work() -> None:
            try:
                service.run(POLL_SECONDS, SILENT_BEAT_SECONDS)
            except Exception:
                log.exception("Scoring failed. The worker stops, so that it can be started afresh.")
                crashed.set()
                os.kill(os.getpid(), signal.SIGTERM)

        app.task(name=SCORE, shared=False)(score)
        app.task(name=TICK, shared=False)(tick)
        quiet = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True, "quiet": True}
        celery = app.Worker(hostname=f"{os.getpid()}@{socket.gethostname()}", pool_cls="solo", concurrency=1, **quiet)
        (scoring := threading.Thread(target=work)).start()
        try:
            celery.start()
        finally:
            service.stop()
            scoring.join()
    if crashed.is_set():
        raise SystemExit(1)
