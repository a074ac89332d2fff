"""Redirects after a form, with a notice for the next page to show once. Reloading that page then repeats nothing."""

import base64
import re
from typing import NamedTuple
from urllib.parse import urlsplit

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from pydantic import TypeAdapter

from cropclaim.web.cookies import set_cookie

NOTICE_COOKIE, NOTICE_SECONDS = "cropclaim_notice", 120
# A cookie holds 4 KB.
LONGEST_NOTICE = 600
OWN_PATH = re.compile(r"/(\w[\w/.?=&%+~*-]*)?", re.ASCII)


class Notice(NamedTuple):
    text: str
    # A password or a token, which is shown only this once.
    secret: str = ""


NOTICE = TypeAdapter(Notice)


def go_to(request: Request, path: str, notice: str = "", secret: str = "") -> Response:
    response = RedirectResponse(path if OWN_PATH.fullmatch(path) else "/", 303)
    if notice:
        packed = base64.urlsafe_b64encode(NOTICE.dump_json(Notice(notice[:LONGEST_NOTICE], secret)))
        set_cookie(request, response, NOTICE_COOKIE, packed.decode(), NOTICE_SECONDS)
    return response


def go_back(request: Request, otherwise: str, notice: str = "") -> Response:
    """Returns to the page that the form was on, with its filters."""
    came_from = urlsplit(request.headers.get("referer", otherwise))
    path = f"{came_from.path}?{came_from.query}".rstrip("?")
    return go_to(request, path if OWN_PATH.fullmatch(path) else otherwise, notice)


def notice_in(request: Request) -> Notice | None:
    try:
        return NOTICE.validate_json(base64.urlsafe_b64decode(request.cookies.get(NOTICE_COOKIE, "")))
    except ValueError:
        return None
