"""Searches scored photos for reuse and commits them: in the scorer's own process, or in a pool beside it.

A GPU scores photos several times faster than one Python process can commit them.
"""

import logging
from collections import deque
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import contextmanager
from functools import cache, partial

from schemas.errors import CropclaimError
from schemas.settings import Settings
from worker.db.database import Database, open_database
from worker.logs import configure_logs
from worker.scoring.commit import Results, commit
from worker.scoring.pools.processes import BatchFailed, Pool
from worker.scoring.reuse import ReuseSearch


class Committer:
    """Commits batches in this process, with an index of every fingerprint."""

    def __init__(self, db: Database) -> None:
        self.db, self.reuse = db, ReuseSearch()
        with db.read() as connection:
            self.reuse.catch_up(connection)

    def commit(self, worker: str, results: Results) -> int:
        results.copies = self.reuse.copies(self.db, results.fingerprints)
        return self.db.transact(partial(commit, worker=worker, results=results))


class CommitPool:
    """Commits batches in `size` processes. With a size of 0, `submit` does the work itself."""

    def __init__(self, db: Database, settings: Settings, size: int) -> None:
        self.settings, self.size = settings, size
        self.executor = self._start_pool() if size else Committer(db)
        self.pending: deque[Future[int]] = deque()

    def check(self) -> None:
        """Fails if the pool cannot even start, which must not be blamed on photos."""
        if isinstance(self.executor, Pool) and not self.executor.has_started():
            self._restart()
            raise CropclaimError("The commit processes do not start. Their own error is printed above.")

    def submit(self, worker: str, results: Results) -> None:
        with self._blaming_the_batch():
            if isinstance(self.executor, Pool):
                committed = self.executor.submit(_commit, self.settings, worker, results)
            else:
                committed = Future()
                committed.set_result(self.executor.commit(worker, results))
        self.pending.append(committed)

    def collect(self, everything: bool) -> int:
        """Waits until a process is free, or for `everything`. Returns how many photos were committed."""
        committed = 0
        with self._blaming_the_batch():
            while self.pending and (everything or len(self.pending) > self.size or self.pending[0].done()):
                committed += self.pending.popleft().result()
        return committed

    def finish(self) -> int:
        """Lets the batches in hand end, well or badly. Returns how many photos were committed."""
        ended = wait(self.pending).done
        self.pending.clear()
        return sum(batch.result() for batch in ended if not batch.cancelled() and not batch.exception())

    def close(self) -> None:
        if isinstance(self.executor, Pool):
            self.executor.kill()

    def _start_pool(self) -> Pool:
        logs_as_service = logging.getLogger("worker").isEnabledFor(logging.DEBUG)
        return Pool(self.size, configure_logs, self.settings.log_format, logs_as_service)

    def _restart(self) -> None:
        self.close()
        self.executor = self._start_pool()

    @contextmanager
    def _blaming_the_batch(self) -> Iterator[None]:
        try:
            yield
        except CropclaimError:
            raise
        except BrokenExecutor as error:
            self._restart()
            raise BatchFailed("A commit process crashed.") from error
        except Exception as error:
            raise BatchFailed("A commit failed.") from error


def _commit(settings: Settings, worker: str, results: Results) -> int:
    return _committer(settings).commit(worker, results)


@cache
def _committer(settings: Settings) -> Committer:
    return Committer(open_database(settings))
