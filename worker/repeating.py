"""Calls a function again and again in the background."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from schemas.errors import Unavailable

log = logging.getLogger(__name__)


@contextmanager
def repeating(seconds: float, function: Callable[[], object]) -> Iterator[None]:
    """Calls `function` every `seconds` while the block runs. An outage is logged, and the calls go on."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            try:
                function()
            except Unavailable as error:
                log.warning("%s", error)

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
