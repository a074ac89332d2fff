"""Templates, and what every page is given."""

from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import jinja2
from fastapi import Request, Response
from fastapi.responses import HTMLResponse

from cropclaim import wording
from cropclaim.web.assets import asset, assets_in
from cropclaim.web.guard import csrf_token
from cropclaim.web.pages import charts, words
from cropclaim.web.pages.notices import NOTICE_COOKIE, notice_in
from schemas.amounts import money
from schemas.reasons import FLAG_WORDS, REASON_WORDS, outcome_in_words
from worker import clock
from worker.auth.roles import Right

templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
FILTERS = (
    *(wording.decimal, wording.duration, wording.spoken, wording.several, wording.total_in_words, money),
    *(words.named, words.capital, words.actor, words.day, words.moment, words.share, words.losses),
)
templates.filters |= {function.__name__: function for function in FILTERS} | {"thousands": "{:,.0f}".format}
templates.globals |= {
    "asset": asset,
    "assets_in": assets_in,
    "charts": charts,
    "outcome_in_words": outcome_in_words,
    "Right": Right,
    "REASON_WORDS": REASON_WORDS,
    "FLAG_WORDS": FLAG_WORDS,
    "ROLE_WORDS": words.ROLE_WORDS,
}


def render(request: Request, template: str, status_code: int = 200, /, **values: Any) -> Response:
    session, user = (getattr(request.state, name, None) for name in ("session", "user"))
    shared = {
        "user": user,
        "csrf": csrf_token(session) if session else "",
        "path": request.url.path,
        "address": address,
        "here": partial(_changed_address, request),
        "notice": notice_in(request) if user else None,
        "today": clock.now().date(),
    }
    response = HTMLResponse(templates.get_template(template).render(shared | values), status_code)
    if NOTICE_COOKIE in request.cookies:
        response.delete_cookie(NOTICE_COOKIE)
    return response


def address(path: str, /, **parameters: Any) -> str:
    """A path with those of the parameters that have a value."""
    return f"{path}?{urlencode({name: value for name, value in parameters.items() if value}, doseq=True)}".rstrip("?")


def _changed_address(request: Request, path: str = "", **changes: Any) -> str:
    """This page's address with some parameters changed. It leads to the start of a list unless it names a page."""
    kept = {
        name: text for name, text in request.query_params.items() if name not in ("page", "before", "skip", "empty")
    }
    return address(path or request.url.path, **kept | changes)
