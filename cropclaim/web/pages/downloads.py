"""Files that the desk hands to a browser."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from fastapi import Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from worker.spreadsheets.writing import Rows, write_table

Suffix = Literal["csv", "xlsx"]
MEDIA_TYPES = {
    ".csv": "text/csv",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".zip": "application/zip",
}


def download(name: str, columns: Sequence[str], rows: Rows) -> Response:
    """A table as the file `name`, for a person to open in Excel."""
    return download_file(name, lambda path: write_table(path, columns, rows, for_excel=True))


def download_file(name: str, write: Callable[[Path], object]) -> Response:
    path = Path(folder := tempfile.mkdtemp(prefix="cropclaim-download-"), name)
    try:
        write(path)
    except BaseException:
        shutil.rmtree(folder)
        raise
    return FileResponse(
        path, media_type=MEDIA_TYPES[path.suffix], filename=name, background=BackgroundTask(shutil.rmtree, folder)
    )
