"""The pools of helper processes around a scorer."""

import multiprocessing
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any

from threadpoolctl import threadpool_limits

# Not fork: a scorer has threads, database connections and perhaps a GPU.
SPAWN = multiprocessing.get_context("spawn")
TIMEOUT_SECONDS = 120


class BatchFailed(Exception):
    """A step of scoring failed in a way that any photo in hand may have caused."""


class Pool(ProcessPoolExecutor):
    """A pool that starts all its processes at once, each with `start(*arguments)`."""

    def __init__(self, count: int, start: Callable[..., None], *arguments: Any) -> None:
        super().__init__(count, SPAWN, _start_helper, (start, arguments))
        self.started = [self.submit(os.getpid) for _ in range(count)]

    def has_started(self) -> bool:
        """Waits for every process to start, and says whether all did."""
        try:
            for process in self.started:
                process.result(TIMEOUT_SECONDS)
        except (BrokenExecutor, TimeoutError):
            return False
        return True

    def kill(self) -> None:
        # ProcessPoolExecutor has no public way to stop a hung process before Python 3.14.
        for process in list((self._processes or {}).values()):
            process.kill()
        # One may have died in the middle of an answer. While our end is open too, shutdown would await the rest.
        if self._result_queue:
            self._result_queue._writer.close()  # type: ignore[attr-defined]
        self.shutdown(cancel_futures=True)


def _start_helper(start: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    # The parent finishes its batches on these signals, and needs its helpers for that.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    end_with_parent()
    start(*arguments)
    threadpool_limits(1)


def limit_memory(most: int) -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if sys.platform == "linux" and (hard == resource.RLIM_INFINITY or hard > most):
        resource.setrlimit(resource.RLIMIT_DATA, (most, hard))


def end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
