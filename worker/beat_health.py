"""Beat's sign of life: a file that it touches whenever it has sent a task."""

import os
import tempfile
import time
from pathlib import Path

SILENT_SECONDS = 60


def note_sent() -> None:
    _sign().touch()


def beat_is_sending() -> bool:
    return _sign().exists() and time.time() - _sign().stat().st_mtime < SILENT_SECONDS


def _sign() -> Path:
    # Not in the cache, which containers share.
    return Path(tempfile.gettempdir(), f"cropclaim-beat-{os.getuid()}")
