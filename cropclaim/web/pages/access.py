"""Signing in, and the admin's page of users."""

import re
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from cropclaim.web.context import Admin, Config, Db, Number, Reader
from cropclaim.web.guard import COOKIE
from cropclaim.web.pages.rendering import go_to, render
from schemas.errors import BadInput, TooOften
from schemas.labels import Role
from schemas.review import Name
from worker.admin.erasure import claims_of_farmer, erase_claims
from worker.auth import credentials, users
from worker.db.database import Database
from worker.review.queue import release

router = APIRouter()
Text = Annotated[str, Form()]
NameField = Annotated[Name, Form()]


@router.get("/sign-in")
def sign_in_page(request: Request, then: str = "/") -> Response:
    return render(request, "sign_in.html", then=then, problem=None)


@router.post("/sign-in")
def sign_in(request: Request, db: Db, name: Text = "", password: Text = "", then: Text = "/") -> Response:
    try:
        session = credentials.sign_in(db, name, password, request.client.host if request.client else "")
    except TooOften as error:
        return render(request, "sign_in.html", 429, then=then, problem=str(error))
    if not session:
        return render(request, "sign_in.html", 401, then=then, problem="The name or the password is wrong.")
    response = go_to(then if re.fullmatch(r"/(\w[\w/.?=&%+-]*)?", then, re.ASCII) else "/")
    response.set_cookie(COOKIE, session, httponly=True, samesite="lax", secure=request.url.scheme == "https")
    return response


@router.post("/sign-out")
def sign_out(request: Request, db: Db, user: Reader) -> Response:
    with db.write() as connection:
        release(connection, user)
        credentials.sign_out(connection, request.state.session or "")
    response = go_to("/sign-in")
    response.delete_cookie(COOKIE)
    response.headers["Clear-Site-Data"] = '"cache"'
    return response


@router.get("/users")
def users_page(request: Request, db: Db, _: Admin) -> Response:
    return _users_page(request, db)


@router.post("/users")
def add_user(request: Request, db: Db, admin: Admin, name: NameField, role: Annotated[Role, Form()]) -> Response:
    password = users.new_password()
    with db.write() as connection:
        users.add_user(connection, name, role, password, admin.name)
    return _users_page(request, db, f"Password of {name}, shown only now:", password)


@router.post("/users/change")
def change_user(
    request: Request,
    db: Db,
    admin: Admin,
    name: NameField,
    action: Annotated[Literal["disable", "enable", "password", "token"] | Role, Form()],
) -> Response:
    secret = ""
    with db.write() as connection:
        if action == "token":
            secret = credentials.issue_token(connection, name, "api", admin.name)[1]
        elif name == admin.name and action != "password":
            raise BadInput("You cannot disable yourself or change your own role.")
        elif action == "password":
            users.change_user(connection, name, admin.name, password=(secret := users.new_password()))
        elif isinstance(action, Role):
            users.change_user(connection, name, admin.name, role=action)
        else:
            users.change_user(connection, name, admin.name, disabled=action == "disable")
    return _users_page(
        request, db, f"New {action} of {name}, shown only now:" if secret else f"Changed {name}.", secret
    )


@router.post("/users/tokens/{token_id}/revoke")
def revoke_token(db: Db, admin: Admin, token_id: Number) -> Response:
    with db.write() as connection:
        credentials.revoke_token(connection, token_id, admin.name)
    return go_to("/users")


@router.post("/erase")
def erase_farmer(
    request: Request, db: Db, settings: Config, admin: Admin, farmer: NameField, again: NameField
) -> Response:
    if farmer != again:
        raise BadInput("The two spellings of the farmer differ. Nothing was erased.")
    with db.read() as connection:
        ids = claims_of_farmer(connection, farmer)
    left = "".join(
        f" {path} still holds their photos: delete it." for path in erase_claims(db, settings, ids, admin.name)
    )
    return _users_page(request, db, f"Claims erased: {len(ids)}.{left}")


def _users_page(request: Request, db: Database, notice: str = "", secret: str = "") -> Response:
    with db.read() as connection:
        return render(
            request, "users.html", users=users.list_users(connection), roles=list(Role), notice=notice, secret=secret
        )
