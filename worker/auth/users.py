"""Accounts. There is no default one."""

import re
import secrets
from typing import Any

import sqlalchemy as sa
from argon2 import PasswordHasher
from sqlalchemy import Connection

from schemas.errors import BadInput, Conflict, NotFound
from schemas.labels import Role
from schemas.rows import UserRow
from schemas.tables.access import credentials, users
from worker import clock
from worker.db.activity import log_activity
from worker.db.database import insert
from worker.db.rows import fetch_all, fetch_first

hasher = PasswordHasher()
SESSION, TOKEN = "session", "token"
SHORTEST_PASSWORD, LONGEST_PASSWORD = 10, 1000
USER_NAME = re.compile(r"[\w.@+-]{1,80}")
# The log names these as authors.
RESERVED_NAMES = ("cropclaim", "schedule")


def new_password() -> str:
    return secrets.token_urlsafe(12)


def find_user(connection: Connection, name: str) -> UserRow | None:
    name = name.strip().casefold()
    if not USER_NAME.fullmatch(name):
        return None
    return fetch_first(connection, UserRow, sa.select(users).where(users.c.name == name))


def user_named(connection: Connection, name: str) -> UserRow:
    if not (user := find_user(connection, name)):
        raise NotFound(f"There is no user {name!r}.")
    return user


def add_user(connection: Connection, name: str, role: Role, password: str, author: str) -> None:
    if not USER_NAME.fullmatch(name := name.strip().casefold()) or name in RESERVED_NAMES:
        raise BadInput(f"A name has up to 80 letters, digits and . _ @ + -, and is not {' or '.join(RESERVED_NAMES)}.")
    new = insert(connection, users).values(
        name=name, role=role, password_hash=_hashed(password), created_at=clock.now()
    )
    if not connection.scalar(new.on_conflict_do_nothing().returning(users.c.id)):
        raise Conflict(f"There is already a user {name!r}.")
    log_activity(connection, author, "add user", f"{name} as {role}")


def change_user(
    connection: Connection,
    name: str,
    author: str,
    *,
    role: Role | None = None,
    disabled: bool | None = None,
    password: str | None = None,
) -> None:
    user = user_named(connection, name)
    given = {"role": role, "disabled": disabled, "password_hash": None if password is None else _hashed(password)}
    if not (changes := {column: value for column, value in given.items() if value is not None}):
        raise BadInput("Nothing to change was given.")
    connection.execute(users.update().where(users.c.id == user.id).values(changes))
    connection.execute(credentials.delete().where(credentials.c.user_id == user.id, credentials.c.kind == SESSION))
    told = ("new password" if column == "password_hash" else f"{column} {value}" for column, value in changes.items())
    log_activity(connection, author, "change user", f"{user.name}: {', '.join(told)}")


def list_users(connection: Connection) -> list[dict[str, Any]]:
    tokens = connection.execute(
        sa.select(*credentials.c["id", "user_id", "label"]).where(credentials.c.kind == TOKEN)
    ).all()
    return [
        {"name": user.name, "role": user.role, "disabled": user.disabled}
        | {"tokens": [{"id": token.id, "label": token.label} for token in tokens if token.user_id == user.id]}
        for user in fetch_all(connection, UserRow, sa.select(users).order_by(users.c.name))
    ]


def _hashed(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise BadInput(f"A password needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters.")
    return hasher.hash(password)
