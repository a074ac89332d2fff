"""Runs the web server and, where there is no broker, a worker beside it."""

import gc
import logging
import multiprocessing
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import sqlalchemy as sa
import uvicorn

from cropclaim.web.app import create_app
from schemas.errors import BadInput
from schemas.settings import Settings
from schemas.tables.access import users
from worker.db.database import open_database
from worker.embedded import run_beside_server
from worker.inference.runtimes import require_networks
from worker.policy.registry import active_bundle

log = logging.getLogger(__name__)

RESTART_SECONDS = 5
# After each of its queries a request waits this long for a busy thread to yield. Python's own 5 ms adds up to a pause.
SWITCH_SECONDS = 0.0005


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise BadInput(
            f"Cannot listen on {host}:{port}: {str(error.strerror).partition(' (')[0]}. Try --port."
        ) from None


def run_server(settings: Settings, listener: socket.socket) -> None:
    if not settings.broker_url:
        require_networks()
    db = open_database(settings)
    active_bundle(db, settings)
    with db.read() as connection:
        if not connection.scalar(sa.select(users.c.id).limit(1)):
            log.warning("Nobody can sign in yet. Add the first user with: cropclaim users add NAME --role admin")
    # Accepted connections inherit this. Without it each small response waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        create_app(db, settings), log_config=None, server_header=False, timeout_graceful_shutdown=10
    )
    sys.setswitchinterval(SWITCH_SECONDS)
    # What is loaded by now stays for good, and a collection that walked it would stall every request.
    gc.freeze()
    log.info("The review desk is at http://%s:%d", *listener.getsockname()[:2])
    # Uvicorn raises the signal again once it has stopped. As an exit, it lets the worker finish its batch.
    for stopping in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stopping, lambda *_: sys.exit(0))
    with nullcontext() if settings.broker_url else _own_worker(settings):
        uvicorn.Server(config).run([listener])


@contextmanager
def _own_worker(settings: Settings) -> Iterator[None]:
    """Keeps an embedded worker running while the block lasts.

    In a process of its own, so that the web server never loads a model and outlives the worker's crashes.
    """
    stopping = threading.Event()

    def keep_running() -> None:
        while not stopping.is_set():
            process = multiprocessing.get_context("spawn").Process(target=run_beside_server, args=(settings,))
            process.start()
            while process.is_alive() and not stopping.wait(0.5):
                pass
            process.terminate()
            process.join()
            stopping.wait(RESTART_SECONDS)

    keeper = threading.Thread(target=keep_running)
    keeper.start()
    try:
        yield
    finally:
        stopping.set()
        keeper.join()
