"""Searches judged photos for reuse and commits them: in the scorer's own process, or in a pool beside it.

A GPU judges photos several times faster than one Python process can record them.
"""

import logging
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import contextmanager
from functools import cache, partial

from schemas.errors import Unavailable
from schemas.settings import Settings
from worker.logs import configure_logs
from worker.photos.fingerprint import Fingerprint
from worker.scoring.commit import Results, commit
from worker.scoring.processes import Pool
from worker.scoring.reuse import ReuseSearch
from worker.store.database import Database, open_database

Prints = Mapping[int, Fingerprint]


class Recorder:
    def __init__(self, db: Database) -> None:
        self.db, self.reuse = db, ReuseSearch()
        with db.read() as connection:
            self.reuse.catch_up(connection)

    def record(self, worker: str, results: Results, prints: Prints) -> int:
        results.copies = self.reuse.copies(self.db, prints)
        return self.db.transact(partial(commit, worker=worker, results=results))


class Recorders:
    def __init__(self, db: Database, settings: Settings, count: int) -> None:
        """With a `count` of 0, `submit` does the work itself."""
        self.settings, self.count = settings, count
        self.worker = self._pool() if count else Recorder(db)
        self.pending: deque[Future[int]] = deque()

    def _pool(self) -> Pool:
        logs_as_service = logging.getLogger("worker").isEnabledFor(logging.DEBUG)
        return Pool(self.count, _start_recorder, self.settings, logs_as_service)

    def submit(self, worker: str, results: Results, prints: Prints) -> None:
        if isinstance(self.worker, Recorder):
            (done := Future[int]()).set_result(self.worker.record(worker, results, prints))
            self.pending.append(done)
            return
        with self._restarting():
            self.pending.append(self.worker.submit(_record, self.settings, worker, results, prints))

    def collect(self, everything: bool) -> int:
        """Waits until a recorder is free, or for `everything`. Returns how many photos were committed."""
        committed = 0
        with self._restarting():
            while self.pending and (everything or len(self.pending) > self.count or self.pending[0].done()):
                committed += self.pending.popleft().result()
        return committed

    def forget(self) -> None:
        """Lets the batches in hand end, well or badly."""
        wait(self.pending)
        self.pending.clear()

    def close(self) -> None:
        if isinstance(self.worker, Pool):
            self.worker.kill()

    @contextmanager
    def _restarting(self) -> Iterator[None]:
        try:
            yield
        except BrokenExecutor:
            self.close()
            self.worker = self._pool()
            raise Unavailable("A recorder process ended. Its photos stay queued.") from None


def _start_recorder(settings: Settings, logs_as_service: bool) -> None:
    configure_logs(settings.log_format, logs_as_service)


def _record(settings: Settings, worker: str, results: Results, prints: Prints) -> int:
    return _recorder(settings).record(worker, results, prints)


@cache
def _recorder(settings: Settings) -> Recorder:
    return Recorder(open_database(settings))
