"""The desk's styles and scripts. Their address holds a hash of them all, so a browser can keep them."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from fastapi import Response
from fastapi.staticfiles import StaticFiles

FOLDER = Path(__file__).with_name("static")


class Assets(StaticFiles):
    def file_response(self, *args: Any, **options: Any) -> Response:
        response = super().file_response(*args, **options)
        response.headers["Cache-Control"] = "private, max-age=31536000, immutable"
        return response


@cache
def assets_path() -> str:
    content = b"".join(path.read_bytes() for path in sorted(FOLDER.rglob("*.*")))
    return f"/static/{hashlib.sha256(content).hexdigest()[:10]}"


def asset(name: str) -> str:
    return f"{assets_path()}/{name}"


@cache
def assets_in(folder: str) -> list[str]:
    """The files of one folder. A page names them all at once, which spares a slow connection a round trip for each."""
    return [asset(f"{folder}/{path.name}") for path in sorted((FOLDER / folder).glob("*.*"))]
