"""Accounts. There is no default one."""

import hashlib
import re
import secrets
from datetime import datetime

import sqlalchemy as sa
from argon2 import PasswordHasher
from more_itertools import map_reduce
from pydantic import BaseModel
from sqlalchemy import Connection

from schemas.errors import BadFields, BadInput, Conflict, NotFound
from schemas.labels import Role
from schemas.rows import UserRow
from schemas.tables.access import credentials, sign_in_attempts, users
from schemas.tables.claims import UNLOCKED, review_queue
from worker import clock
from worker.auth.roles import Right, roles_with
from worker.db.activity import log_activity
from worker.db.database import insert
from worker.db.rows import fetch_all, fetch_first

hasher = PasswordHasher()
SESSION, TOKEN = "session", "token"
SHORTEST_PASSWORD, LONGEST_PASSWORD = 10, 1000
USER_NAME = re.compile(r"[\w.@+-]{1,80}")
# The log names these as authors.
RESERVED_NAMES = ("cropclaim", "schedule")


class Token(BaseModel):
    id: int
    label: str
    expires_at: datetime


class ListedUser(BaseModel):
    name: str
    role: Role
    disabled: bool
    # When their latest session began, if it has not ended.
    signed_in_since: datetime | None
    tokens: list[Token]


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
        reserved = " or ".join(RESERVED_NAMES)
        raise BadFields({"name": f"a name has up to 80 letters, digits and . _ @ + -, and is not {reserved}"})
    new = insert(connection, users).values(name=name, role=role, password_hash=hashed(password), created_at=clock.now())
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
    """Changes an account and ends its sessions. A new password, or disabling it, also revokes its tokens."""
    user = user_named(connection, name)
    given = {"role": role, "disabled": disabled, "password_hash": None if password is None else hashed(password)}
    if not (changes := {column: value for column, value in given.items() if value is not None}):
        raise BadInput("Nothing to change was given.")
    connection.execute(users.update().where(users.c.id == user.id).values(changes))
    ended = sa.true() if password or disabled else credentials.c.kind == SESSION
    connection.execute(credentials.delete().where(credentials.c.user_id == user.id, ended))
    if password or disabled is False:
        connection.execute(sign_in_attempts.delete().where(sign_in_attempts.c.name == name_digest(user.name)))
    if disabled or (role and role not in roles_with(Right.REVIEW)):
        connection.execute(review_queue.update().where(review_queue.c.locked_by == user.id).values(UNLOCKED))
    told = [f"role from {user.role} to {role}"] if role else []
    told += [] if disabled is None else ["disabled" if disabled else "enabled"]
    told += ["new password"] if password else []
    log_activity(connection, author, "change user", f"{user.name}: {', '.join(told)}")


def name_digest(name: str) -> str:
    """How a failed sign-in's name is stored. It is hashed, because people type passwords into the name field."""
    return hashlib.sha256(name.strip().casefold().encode()).hexdigest()


def list_users(connection: Connection) -> list[ListedUser]:
    current = sa.select(credentials).where(credentials.c.expires_at > clock.now()).order_by(credentials.c.id)
    held = map_reduce(connection.execute(current).mappings(), lambda row: (row["user_id"], row["kind"]))
    return [
        ListedUser(
            name=user.name,
            role=user.role,
            disabled=user.disabled,
            signed_in_since=max((session["created_at"] for session in held.get((user.id, SESSION), ())), default=None),
            tokens=[Token(**token) for token in held.get((user.id, TOKEN), ())],
        )
        for user in fetch_all(connection, UserRow, sa.select(users).order_by(users.c.name))
    ]


def hashed(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise BadFields({"password": f"a password needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters"})
    return hasher.hash(password)
