"""Which workers are alive. A lease lasts exactly as long as its worker's heartbeat."""

import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cache
from pathlib import Path

import psutil
import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import Unavailable
from schemas.rows import WorkerRow
from schemas.settings import Settings
from schemas.tables.ledger import photos, workers
from worker.db.database import Database, in_values, insert, shared_now
from worker.db.rows import fetch_all
from worker.repeating import repeating

# Longer than the decoders' timeout. A worker with no progress for this long gives up its leases.
STUCK_SECONDS = 300


class Heartbeat:
    """Keeps one worker's row in the ledger fresh."""

    def __init__(self, db: Database, runtime: str, takes_messages: bool) -> None:
        self.db, self.runtime, self.takes_messages = db, runtime, takes_messages
        self.id = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(3)}"
        self.busy_since: float | None = None

    @contextmanager
    def running(self, lease_seconds: int) -> Iterator[None]:
        self._beat_unless_stuck()
        try:
            with repeating(lease_seconds / 4, self._beat_unless_stuck):
                yield
        finally:
            with suppress(Unavailable), self.db.write() as connection:
                connection.execute(workers.delete().where(workers.c.id == self.id))

    def beat(self, connection: Connection) -> None:
        now = shared_now(connection)
        arrival = insert(connection, workers).values(
            id=self.id,
            host=socket.gethostname(),
            pid=os.getpid(),
            pid_namespace=pid_namespace(),
            runtime=self.runtime,
            started_at=now,
            seen_at=now,
            takes_messages=self.takes_messages,
        )
        connection.execute(arrival.on_conflict_do_update(index_elements=["id"], set_={"seen_at": now}))

    def _beat_unless_stuck(self) -> None:
        since = self.busy_since
        if since is None or time.monotonic() - since <= STUCK_SECONDS:
            with self.db.write() as connection:
                self.beat(connection)


@cache
def pid_namespace() -> str | None:
    """Names the set of processes that this one can see, on this boot of this machine. None except on Linux."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return None


def is_local(worker: WorkerRow) -> bool:
    """Whether the worker runs on this machine, and in this container."""
    return (worker.host, worker.pid_namespace) == (socket.gethostname(), pid_namespace())


def live_workers(connection: Connection, settings: Settings) -> list[WorkerRow]:
    recent = workers.c.seen_at > shared_now(connection) - timedelta(seconds=settings.lease_seconds)
    found = fetch_all(connection, WorkerRow, sa.select(workers).where(recent).order_by(workers.c.started_at))
    return [worker for worker in found if not _has_ended(worker)]


def free_dead_leases(connection: Connection, settings: Settings) -> None:
    """Takes back the photos of dead workers. They keep the attempt that was counted, and so become suspects."""
    # Holders are read before the living, so that a worker that starts in between is not taken for dead.
    holders = set(connection.scalars(sa.select(photos.c.leased_by).where(photos.c.leased_by.is_not(None)).distinct()))
    if dead := holders - {worker.id for worker in live_workers(connection, settings)}:
        held = in_values(connection, photos.c.leased_by, dead)
        connection.execute(photos.update().where(held).values(leased_by=None))
    connection.execute(workers.delete().where(workers.c.seen_at < shared_now(connection) - timedelta(days=1)))


def _has_ended(worker: WorkerRow) -> bool:
    """Whether the worker's process is seen to be gone, which spares waiting out its lease."""
    if worker.pid_namespace is None or not is_local(worker):
        return False
    try:
        return bool(psutil.Process(worker.pid).status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False
