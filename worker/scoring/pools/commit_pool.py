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
from worker.db.database import Database, open_database
from worker.images.fingerprint import Fingerprint
from worker.logs import configure_logs
from worker.scoring.commit import Results, commit
from worker.scoring.pools.processes import Pool
from worker.scoring.reuse import ReuseSearch

Fingerprints = Mapping[int, Fingerprint]


class Committer:
    def __init__(self, db: Database) -> None:
        self.db, self.reuse = db, ReuseSearch()
        with db.read() as connection:
            self.reuse.catch_up(connection)

    def record(self, worker: str, results: Results, fingerprints: Fingerprints) -> int:
        results.copies = self.reuse.copies(self.db, fingerprints)
        return self.db.transact(partial(commit, worker=worker, results=results))


class CommitPool:
    def __init__(self, db: Database, settings: Settings, count: int) -> None:
        """With a `count` of 0, `submit` does the work itself."""
        self.settings, self.count = settings, count
        self.worker = self._pool() if count else Committer(db)
        self.pending: deque[Future[int]] = deque()

    def _pool(self) -> Pool:
        logs_as_service = logging.getLogger("worker").isEnabledFor(logging.DEBUG)
        return Pool(self.count, _start_recorder, self.settings, logs_as_service)

    def submit(self, worker: str, results: Results, fingerprints: Fingerprints) -> None:
        if isinstance(self.worker, Committer):
            (done := Future[int]()).set_result(self.worker.record(worker, results, fingerprints))
            self.pending.append(done)
            return
        with self._restarting():
            self.pending.append(self.worker.submit(_record, self.settings, worker, results, fingerprints))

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


def _record(settings: Settings, worker: str, results: Results, fingerprints: Fingerprints) -> int:
    return _recorder(settings).record(worker, results, fingerprints)


@cache
def _recorder(settings: Settings) -> Committer:
    return Committer(open_database(settings))
