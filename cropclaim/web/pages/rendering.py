"""Templates, and what every page is given."""

import hashlib
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from cropclaim import wording
from cropclaim.web.guard import csrf_token
from cropclaim.web.pages import charts
from schemas.reasons import FLAG_WORDS, REASON_WORDS
from worker.auth.roles import Right
from worker.spreadsheets.writing import Rows, write_table

MEDIA_TYPES = {".csv": "text/csv", ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"}
WEB = Path(__file__).parents[1]


@cache
def asset(name: str) -> str:
    return f"/static/{name}?v={hashlib.sha256((WEB / 'static' / name).read_bytes()).hexdigest()[:8]}"


templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(WEB / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters |= {
    name: getattr(wording, name)
    for name in (
        "percent",
        "decimal",
        "duration",
        "spoken",
        "several",
        "job_result",
        "review_load_in_words",
        "total_in_words",
        "money",
    )
}
templates.filters["thousands"] = "{:,.0f}".format
templates.globals |= {
    "asset": asset,
    "Right": Right,
    "REASON_WORDS": REASON_WORDS,
    "FLAG_WORDS": FLAG_WORDS,
    "charts": charts,
}


def render(request: Request, template: str, status_code: int = 200, /, **values: Any) -> Response:
    session = request.state.session
    shared = {"user": request.state.user, "csrf": csrf_token(session) if session else "", "path": request.url.path}
    return HTMLResponse(templates.get_template(template).render(shared | values), status_code)


def go_to(path: str) -> Response:
    return RedirectResponse(path, 303)


def download(name: str, columns: Sequence[str], rows: Rows) -> Response:
    """A table as the file `name`, for a person to open in Excel."""
    with tempfile.TemporaryDirectory() as folder:
        write_table(path := Path(folder, name), columns, rows, for_excel=True)
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(path.read_bytes(), media_type=MEDIA_TYPES[path.suffix], headers=headers)
