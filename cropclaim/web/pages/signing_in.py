"""Signing in and out, and changing one's own password."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from cropclaim.web.context import Db, Reader
from cropclaim.web.cookies import set_cookie, would_lose_cookies
from cropclaim.web.guard import COOKIE
from cropclaim.web.pages.notices import go_to
from cropclaim.web.pages.rendering import render
from schemas.errors import BadFields, Forbidden, TooOften
from worker.auth import credentials
from worker.auth.users import SHORTEST_PASSWORD
from worker.review.queue import release

router = APIRouter()
Text = Annotated[str, Form()]
NOT_ENCRYPTED = (
    "This address is not encrypted, so signing in is not safe here. Ask your admin for the https:// address."
)


@router.get("/sign-in")
def sign_in_page(request: Request, then: str = "/") -> Response:
    return render(request, "sign_in.html", then=then, name="", problem=None)


@router.post("/sign-in")
def sign_in(request: Request, db: Db, name: Text = "", password: Text = "", then: Text = "/") -> Response:
    def refuse(status: int, problem: str) -> Response:
        return render(request, "sign_in.html", status, then=then, name=name, problem=problem)

    if would_lose_cookies(request):
        return refuse(403, NOT_ENCRYPTED)
    try:
        session = credentials.sign_in(db, name, password, _client(request))
    except TooOften as error:
        return refuse(429, str(error))
    if not session:
        return refuse(401, "The name or the password is wrong.")
    set_cookie(request, response := go_to(request, then), COOKIE, session)
    return response


@router.post("/sign-out")
def sign_out(request: Request, db: Db, user: Reader) -> Response:
    with db.write() as connection:
        release(connection, user)
        credentials.sign_out(connection, request.state.session or "")
    response = go_to(request, "/sign-in")
    response.delete_cookie(COOKIE)
    response.headers["Clear-Site-Data"] = '"cache"'
    return response


@router.get("/account")
def account_page(request: Request, _: Reader) -> Response:
    return render(request, "account.html", shortest=SHORTEST_PASSWORD)


@router.post("/account/password")
def change_password(
    request: Request, db: Db, user: Reader, current: Text = "", password: Text = "", again: Text = ""
) -> Response:
    if not request.state.session:
        raise Forbidden("Sign in to change your password.")
    if password != again:
        raise BadFields({"again": "the two new passwords differ"})
    session = credentials.change_own_password(db, user, current, password, _client(request))
    response = go_to(request, "/account", "Your password is changed, and you are signed out everywhere else.")
    set_cookie(request, response, COOKIE, session)
    return response


def _client(request: Request) -> str:
    return request.client.host if request.client else ""
