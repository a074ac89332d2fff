"""Sessions and API tokens. Only a hash of each secret is stored."""

import hashlib
import secrets
import threading
from datetime import timedelta
from functools import cache

import sqlalchemy as sa
from argon2.exceptions import VerificationError
from sqlalchemy import Connection

from schemas.errors import NotFound, TooOften
from schemas.labels import Role
from schemas.tables.access import credentials, sign_in_attempts, users
from worker import clock
from worker.auth.roles import User
from worker.auth.users import SESSION, TOKEN, find_user, hasher, new_password, user_named
from worker.db.activity import log_activity
from worker.db.database import Database, count, lock

SESSION_LIFE = timedelta(hours=12)
THROTTLE_WINDOW = timedelta(minutes=15)
# A stranger who guesses at a name is stopped long before its owner, elsewhere, is locked out.
MOST_FAILURES_OF_PAIR, MOST_FAILURES_OF_EITHER = 5, 50
# Each Argon2 check takes 64 MB.
_hashing = threading.Semaphore(2)


def sign_in(db: Database, name: str, password: str, address: str) -> str | None:
    """A new session's secret, or None if the name or password is wrong."""
    # Hashed, because people type passwords into the name field.
    by_name, by_address = (
        sign_in_attempts.c.name == _digest(name.strip().casefold()),
        sign_in_attempts.c.address == address,
    )
    with db.write() as connection:
        lock(connection, "sign-in")
        recent = sa.select(sign_in_attempts.c.id).where(sign_in_attempts.c.at > clock.now() - THROTTLE_WINDOW)
        either = max(count(connection, recent.where(one)) for one in (by_name, by_address))
        if (
            either >= MOST_FAILURES_OF_EITHER
            or count(connection, recent.where(by_name, by_address)) >= MOST_FAILURES_OF_PAIR
        ):
            raise TooOften("Too many failed attempts. Try again in 15 minutes.")
        # Counted before the check, so that parallel guesses count too.
        connection.execute(
            sign_in_attempts.insert().values(name=_digest(name.strip().casefold()), address=address, at=clock.now())
        )
        user = find_user(connection, name)
    try:
        with _hashing:
            hasher.verify(user.password_hash if user else _decoy(), password)
    except VerificationError:
        return None
    if not user or user.disabled:
        return None
    with db.write() as connection:
        connection.execute(sign_in_attempts.delete().where(by_name, by_address))
        log_activity(connection, user.name, "sign in")
        return _issue(connection, user.id, SESSION, "", SESSION_LIFE)[1]


def sign_out(connection: Connection, secret: str) -> None:
    connection.execute(credentials.delete().where(credentials.c.secret_sha256 == _digest(secret)))


def issue_token(connection: Connection, name: str, label: str, author: str) -> tuple[int, str]:
    user = user_named(connection, name)
    token_id, secret = _issue(connection, user.id, TOKEN, label, None)
    log_activity(connection, author, "issue token", f"{token_id} ({label}) for {user.name}")
    return token_id, secret


def revoke_token(connection: Connection, token_id: int, author: str) -> None:
    if not connection.execute(
        credentials.delete().where(credentials.c.id == token_id, credentials.c.kind == TOKEN)
    ).rowcount:
        raise NotFound(f"There is no token {token_id}.")
    log_activity(connection, author, "revoke token", str(token_id))


def holder(connection: Connection, secret: str, kind: str) -> User | None:
    current = sa.or_(credentials.c.expires_at.is_(None), credentials.c.expires_at > clock.now())
    matching = (credentials.c.secret_sha256 == _digest(secret), credentials.c.kind == kind, current, ~users.c.disabled)
    row = connection.execute(sa.select(*users.c["id", "name", "role"]).join(credentials).where(*matching)).first()
    return User(row.id, row.name, Role(row.role)) if row else None


def _issue(connection: Connection, user_id: int, kind: str, label: str, life: timedelta | None) -> tuple[int, str]:
    secret, now = f"cc_{secrets.token_urlsafe(32)}", clock.now()
    row = {"user_id": user_id, "kind": kind, "label": label, "created_at": now, "expires_at": life and now + life}
    stored = credentials.insert().values(secret_sha256=_digest(secret), **row)
    return connection.execute(stored.returning(credentials.c.id)).scalar_one(), secret


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


@cache
def _decoy() -> str:
    """A hash to check an unknown name against, so that it takes as long to refuse as a wrong password."""
    return hasher.hash(new_password())
