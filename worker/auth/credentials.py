"""Sessions and API tokens. Only a hash of each secret is stored."""

import hashlib
import secrets
import threading
from datetime import timedelta
from functools import cache

import sqlalchemy as sa
from argon2.exceptions import VerificationError
from sqlalchemy import Connection

from schemas import limits
from schemas.errors import BadFields, Conflict, NotFound, TooOften
from schemas.labels import Role
from schemas.rows import UserRow
from schemas.tables.access import credentials, sign_in_attempts, users
from worker import clock
from worker.auth.roles import User
from worker.auth.users import SESSION, TOKEN, change_user, find_user, hasher, name_digest, new_password, user_named
from worker.db.activity import log_activity
from worker.db.database import Database, count, lock

SESSION_LIFE = timedelta(hours=12)
THROTTLE_WINDOW = timedelta(minutes=15)
# A stranger who guesses at a name is stopped long before its owner, elsewhere, is locked out.
MOST_FAILURES_OF_PAIR, MOST_FAILURES_OF_EITHER = 5, 50
FAILED_SIGN_IN, STRANGER = "failed sign-in", "(unknown)"
# Each Argon2 check takes 64 MB.
_hashing = threading.Semaphore(2)


def sign_in(db: Database, name: str, password: str, address: str) -> str | None:
    """A new session's secret, or None if the name or password is wrong."""
    if not (user := _verified(db, name, password, address)):
        return None
    with db.write() as connection:
        log_activity(connection, user.name, "sign in")
        return _issue(connection, user.id, SESSION, "", SESSION_LIFE)[1]


def change_own_password(db: Database, user: User, current: str, password: str, address: str) -> str:
    """Ends every session and token of the user, and returns the secret of a new session."""
    if not _verified(db, user.name, current, address):
        raise BadFields({"current": "that is not your password"})
    with db.write() as connection:
        change_user(connection, user.name, user.name, password=password)
        return _issue(connection, user.id, SESSION, "", SESSION_LIFE)[1]


def _verified(db: Database, name: str, password: str, address: str) -> UserRow | None:
    """The user, if this is their password. Failures are throttled and logged."""
    by_name, by_address = sign_in_attempts.c.name == name_digest(name), sign_in_attempts.c.address == address
    with db.write() as connection:
        lock(connection, "sign-in")
        recent = sa.select(sign_in_attempts.c.id).where(sign_in_attempts.c.at > clock.now() - THROTTLE_WINDOW)
        tries_left = min(
            MOST_FAILURES_OF_PAIR - count(connection, recent.where(by_name, by_address)),
            *(MOST_FAILURES_OF_EITHER - count(connection, recent.where(one)) for one in (by_name, by_address)),
        )
        if tries_left <= 0:
            raise TooOften("Too many failed attempts. Try again in 15 minutes, or ask an admin for a new password.")
        # Counted before the check, so that parallel guesses count too.
        connection.execute(sign_in_attempts.insert().values(name=name_digest(name), address=address, at=clock.now()))
        user = find_user(connection, name)
    is_right = _is_password(user.password_hash if user else _decoy(), password)
    with db.write() as connection:
        if user and is_right and not user.disabled:
            connection.execute(sign_in_attempts.delete().where(by_name, by_address))
            return user
        why = "No such user" if not user else "The user is disabled" if is_right else "Wrong password"
        locked = " Locked for 15 minutes." if tries_left == 1 else ""
        log_activity(connection, user.name if user else STRANGER, FAILED_SIGN_IN, f"{why}, from {address}.{locked}")
    return None


def _is_password(password_hash: str, password: str) -> bool:
    try:
        with _hashing:
            return hasher.verify(password_hash, password)
    except VerificationError:
        return False


def sign_out(connection: Connection, secret: str) -> None:
    connection.execute(credentials.delete().where(credentials.c.secret_sha256 == _digest(secret)))


def issue_token(
    connection: Connection, name: str, label: str, author: str, days: int = limits.USUAL_TOKEN_DAYS
) -> tuple[int, str]:
    user = user_named(connection, name)
    if user.disabled:
        raise Conflict(f"{user.name} is disabled. Enable them first.")
    token_id, secret = _issue(connection, user.id, TOKEN, label, timedelta(days=days))
    log_activity(connection, author, "issue token", f"token {token_id} ({label}) for {user.name}, for {days} days")
    return token_id, secret


def revoke_token(connection: Connection, token_id: int, author: str) -> None:
    if not connection.execute(
        credentials.delete().where(credentials.c.id == token_id, credentials.c.kind == TOKEN)
    ).rowcount:
        raise NotFound(f"There is no token {token_id}.")
    log_activity(connection, author, "revoke token", f"token {token_id}")


def holder(connection: Connection, secret: str, kind: str) -> User | None:
    current = credentials.c.expires_at > clock.now()
    matching = (credentials.c.secret_sha256 == _digest(secret), credentials.c.kind == kind, current, ~users.c.disabled)
    row = connection.execute(sa.select(*users.c["id", "name", "role"]).join(credentials).where(*matching)).first()
    return User(row.id, row.name, Role(row.role)) if row else None


def _issue(connection: Connection, user_id: int, kind: str, label: str, life: timedelta) -> tuple[int, str]:
    secret, now = f"cc_{secrets.token_urlsafe(32)}", clock.now()
    row = {"user_id": user_id, "kind": kind, "label": label, "created_at": now, "expires_at": now + life}
    stored = credentials.insert().values(secret_sha256=_digest(secret), **row)
    return connection.execute(stored.returning(credentials.c.id)).scalar_one(), secret


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


@cache
def _decoy() -> str:
    """A hash to check an unknown name against, so that it takes as long to refuse as a wrong password."""
    return hasher.hash(new_password())
