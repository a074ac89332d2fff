"""Celery's connection to Redis, and the message that wakes a scorer.

The ledger holds the work. A message only says to look there, so losing or repeating one changes no result.
"""

import logging
import ssl
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from schemas.errors import BadInput, Unavailable
from schemas.settings import Settings

log = logging.getLogger(__name__)

SCORING_QUEUE, MAINTENANCE_QUEUE = "scoring", "maintenance"
SCORE_TASK = "cropclaim.score"
# How often beat, and a command that waits for its photos, wake a scorer unasked.
WAKE_SECONDS = 3
# A message that no worker took in this time is dropped, since newer ones stand behind it.
STALE_SECONDS = 30


def connection_options(settings: Settings) -> dict[str, Any]:
    """Celery's settings for reaching Redis, as the broker and as the store of results."""
    url = settings.broker_url.get_secret_value() if settings.broker_url else None
    # Celery would accept any certificate. Options in the URL, such as ssl_ca_certs, come before these.
    tls = {"ssl_cert_reqs": ssl.CERT_REQUIRED} if url and url.startswith("rediss:") else None
    return {
        "broker_url": url,
        "broker_use_ssl": tls,
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        "broker_transport_options": {"socket_timeout": 10, "socket_connect_timeout": 3, "max_retries": 0},
        "task_publish_retry": False,
        "result_backend": url,
        "redis_backend_use_ssl": tls,
        "redis_socket_timeout": 10,
        "redis_socket_connect_timeout": 3,
        "result_backend_transport_options": {"retry_policy": {"max_retries": 1}},
    }


def check_broker(settings: Settings) -> None:
    """Fails with a message for the user unless Redis is set and answers."""
    from kombu.exceptions import OperationalError

    if not settings.broker_url:
        raise BadInput("Set CROPCLAIM_BROKER_URL, such as redis://localhost:6379/0, to use Celery.")
    url = urlsplit(settings.broker_url.get_secret_value())
    if url.scheme not in ("redis", "rediss"):
        raise BadInput("CROPCLAIM_BROKER_URL must look like redis://host:6379/0.")
    try:
        with _sender(settings).connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except OperationalError as error:
        raise Unavailable(f"Cannot reach Redis at {url.hostname}:{url.port or 6379}: {error}") from None


def wake_workers(settings: Settings, offers_left: int | None = None) -> bool:
    """Queues the scoring task, and says whether it could. If Redis is down, beat's next message does as well."""
    if not settings.broker_url:
        return False
    from kombu.exceptions import OperationalError

    try:
        _sender(settings).send_task(
            SCORE_TASK,
            kwargs={"offers_left": offers_left},
            queue=SCORING_QUEUE,
            expires=STALE_SECONDS,
            ignore_result=True,
        )
    except OperationalError as error:
        log.warning("Cannot reach Redis to wake the workers: %s", error)
        return False
    return True


@cache
def _sender(settings: Settings) -> Any:
    """A Celery app that only sends, so that the web server and the command line need not load the tasks."""
    # Imported here so that the embedded run does not wait for it.
    from celery import Celery

    return Celery("cropclaim", set_as_current=False, config_source=connection_options(settings))
