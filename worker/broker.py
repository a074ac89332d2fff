"""Celery's configuration, and its two messages. Both are only wake-ups: losing or repeating one changes no result."""

import logging
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from schemas.errors import BadInput, Unavailable
from schemas.settings import Settings

log = logging.getLogger(__name__)

SCORE, TICK = "cropclaim.score", "cropclaim.tick"
TICK_SECONDS = 3
STALE_SECONDS = 30


@cache
def celery_app(settings: Settings) -> Any:
    # Imported here so that the embedded run does not wait for it.
    from celery import Celery

    if not settings.broker_url:
        raise BadInput("Set CROPCLAIM_BROKER_URL, such as redis://localhost:6379/0, to use Celery.")
    app = Celery("cropclaim", broker=settings.broker_url.get_secret_value(), set_as_current=False)
    app.conf.update(
        task_default_queue="cropclaim",
        task_ignore_result=True,
        task_publish_retry=False,
        # With a limit, one acknowledgement lost in a Redis restart stops the worker consuming for good.
        worker_prefetch_multiplier=0,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_transport_options={"socket_timeout": 10, "socket_connect_timeout": 3, "max_retries": 0},
        beat_schedule={"tick": {"task": TICK, "schedule": TICK_SECONDS, "options": {"expires": STALE_SECONDS}}},
        # The last run of each job is in the database, so beat needs no file of its own.
        beat_scheduler="celery.beat:Scheduler",
    )
    return app


def check_broker(settings: Settings) -> None:
    from kombu.exceptions import OperationalError

    app = celery_app(settings)
    url = urlsplit(app.conf.broker_url)
    if url.scheme not in ("redis", "rediss"):
        raise BadInput("CROPCLAIM_BROKER_URL must look like redis://host:6379/0.")
    try:
        with app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except OperationalError as error:
        raise Unavailable(f"Cannot reach Redis at {url.hostname}:{url.port or 6379}: {error}") from None


def wake_workers(settings: Settings, workers: int = 1) -> None:
    """If the broker is down, workers find the photos by themselves a little later."""
    if not settings.broker_url:
        return
    from kombu.exceptions import OperationalError

    try:
        for _ in range(workers):
            celery_app(settings).send_task(SCORE, expires=STALE_SECONDS, ignore_result=True)
    except OperationalError as error:
        log.warning("Cannot reach Redis to wake the workers: %s", error)


def run_beat(settings: Settings) -> None:
    check_broker(settings)
    celery_app(settings).Beat(quiet=True, redirect_stdouts=False).run()
