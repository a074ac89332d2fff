"""Which workers are alive. A lease lasts exactly as long as its worker's row."""

import logging
import os
import secrets
import socket
import threading
import time
from datetime import timedelta

import psutil
import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import Unavailable
from schemas.settings import Settings
from schemas.tables.ledger import photos, workers
from worker.db.database import Database, Record, in_values, insert, records, shared_now

log = logging.getLogger(__name__)

# Longer than the decoders' patience. A worker with no progress for this long gives up its leases.
STUCK_SECONDS = 300


class Heartbeat:
    def __init__(self, db: Database, settings: Settings, runtime: str, takes_messages: bool) -> None:
        self.db, self.runtime, self.takes_messages = db, runtime, takes_messages
        self.id = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(3)}"
        self.busy_since: float | None = None
        self.leaving = threading.Event()
        with db.write() as connection:
            self.beat(connection)
        self.thread = threading.Thread(target=self._keep_beating, args=(settings.lease_seconds / 4,), daemon=True)
        self.thread.start()

    def beat(self, connection: Connection) -> None:
        now = shared_now(connection)
        row = {"host": socket.gethostname(), "pid": os.getpid(), "runtime": self.runtime, "started_at": now}
        arrival = insert(connection, workers).values(id=self.id, seen_at=now, takes_messages=self.takes_messages, **row)
        connection.execute(arrival.on_conflict_do_update(index_elements=["id"], set_={"seen_at": now}))

    def leave(self) -> None:
        self.leaving.set()
        self.thread.join()
        with self.db.write() as connection:
            connection.execute(workers.delete().where(workers.c.id == self.id))

    def _keep_beating(self, seconds: float) -> None:
        while not self.leaving.wait(seconds):
            since = self.busy_since
            if since is not None and time.monotonic() - since > STUCK_SECONDS:
                continue
            try:
                with self.db.write() as connection:
                    self.beat(connection)
            except Unavailable as error:
                log.warning("%s", error)


def live_workers(connection: Connection, settings: Settings) -> list[Record]:
    recent = workers.c.seen_at > shared_now(connection) - timedelta(seconds=settings.lease_seconds)
    found = records(connection, sa.select(workers).where(recent).order_by(workers.c.started_at))
    return [worker for worker in found if worker.host != socket.gethostname() or _runs(worker.pid)]


def _runs(pid: int) -> bool:
    """On its own machine a dead worker is noticed at once, without waiting out its lease."""
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


def free_dead_leases(connection: Connection, settings: Settings) -> None:
    """Their photos keep the attempt that was counted, and so become suspects."""
    # Holders are read before the living, so that a worker that starts in between is not taken for dead.
    holders = set(connection.scalars(sa.select(photos.c.leased_by).where(photos.c.leased_by.is_not(None)).distinct()))
    if dead := holders - {worker.id for worker in live_workers(connection, settings)}:
        connection.execute(
            photos.update().where(in_values(connection, photos.c.leased_by, dead)).values(leased_by=None)
        )
    connection.execute(workers.delete().where(workers.c.seen_at < shared_now(connection) - timedelta(days=1)))
