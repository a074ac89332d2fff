"""The admin's page: users, their API tokens, and erasing a farmer."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from cropclaim.web.context import Admin, Config, Db, Number
from cropclaim.web.pages.notices import go_to
from cropclaim.web.pages.rendering import render
from cropclaim.wording import several
from schemas import limits
from schemas.errors import BadFields, BadInput
from schemas.labels import Role
from schemas.review import Name
from worker.admin.erasure import claims_of_farmer, erase_claims
from worker.auth import credentials, users

router = APIRouter()
NameField = Annotated[Name, Form(min_length=1)]
PAGE = "/users"


@router.get(PAGE)
def users_page(request: Request, db: Db, _: Admin) -> Response:
    with db.read() as connection:
        people = users.list_users(connection)
    return render(request, "users.html", people=people, roles=list(Role), usual_days=limits.USUAL_TOKEN_DAYS)


@router.post(PAGE)
def add_user(request: Request, db: Db, admin: Admin, name: NameField, role: Annotated[Role, Form()]) -> Response:
    password = users.new_password()
    with db.write() as connection:
        if users.find_user(connection, name):
            raise BadFields({"name": "there is already a user with this name"})
        users.add_user(connection, name, role, password, admin.name)
    return go_to(request, PAGE, f"Added {name.casefold()}. Their password is shown only now:", password)


@router.post("/users/change")
def change_user(
    request: Request,
    db: Db,
    admin: Admin,
    name: NameField,
    action: Annotated[Literal["disable", "enable", "password"] | Role, Form()],
) -> Response:
    if name.casefold() == admin.name:
        raise BadInput("You cannot disable yourself or change your own role. Change your password under your name.")
    password = users.new_password() if action == "password" else None
    role = action if isinstance(action, Role) else None
    disabled = {"disable": True, "enable": False}.get(action)
    with db.write() as connection:
        users.change_user(connection, name, admin.name, role=role, disabled=disabled, password=password)
    if password:
        return go_to(request, PAGE, f"The new password of {name} is shown only now:", password)
    return go_to(request, PAGE, f"The role of {name} is now {role}." if role else f"{name} is {action}d.")


@router.post("/users/tokens")
def issue_token(
    request: Request,
    db: Db,
    admin: Admin,
    name: NameField,
    label: NameField,
    days: Annotated[int, Form(ge=1, le=limits.TOKEN_DAYS)] = limits.USUAL_TOKEN_DAYS,
) -> Response:
    with db.write() as connection:
        _, token = credentials.issue_token(connection, name, label, admin.name, days)
    return go_to(request, PAGE, f"The token of {name} lasts {several(days, 'day')}, and is shown only now:", token)


@router.post("/users/tokens/{token_id}/revoke")
def revoke_token(request: Request, db: Db, admin: Admin, token_id: Number) -> Response:
    with db.write() as connection:
        credentials.revoke_token(connection, token_id, admin.name)
    return go_to(request, PAGE, "The token is revoked.")


@router.post("/erase")
def erase_farmer(
    request: Request, db: Db, settings: Config, admin: Admin, farmer: NameField, again: NameField
) -> Response:
    if farmer != again:
        raise BadFields({"again": "the two spellings differ, so nothing was erased"})
    with db.read() as connection:
        ids = claims_of_farmer(connection, farmer)
    left = (f" {path} still holds their photos: delete it." for path in erase_claims(db, settings, ids, admin.name))
    return go_to(request, PAGE, f"Erased {several(len(ids), 'claim')}.{''.join(left)}")
