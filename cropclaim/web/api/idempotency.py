"""A write sent twice with one Idempotency-Key happens once, and gets the same answer both times."""

import hashlib
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

import sqlalchemy as sa
from fastapi import Header
from pydantic import BaseModel
from sqlalchemy import Connection

from schemas.errors import Conflict
from schemas.tables.access import idempotency_keys
from worker import clock
from worker.auth.roles import User
from worker.db.database import Database, insert

Key = Annotated[str | None, Header(alias="Idempotency-Key", max_length=200, description="Remembered for 7 days.")]
EarlierKeys = Annotated[
    str,
    Header(
        alias="Replaces-Keys",
        max_length=4000,
        description="The Idempotency-Keys, with commas between, of answers to this claim that got no response and "
        "that this one corrects. Any that was stored is undone, and any that arrives later is refused.",
    ),
]
Answer = TypeVar("Answer", bound=BaseModel)


def idempotently(
    db: Database,
    user: User,
    key: str | None,
    request: object,
    kind: type[Answer],
    write: Callable[[Connection], Answer],
) -> Answer:
    """Runs `write`, unless this key has run it before. The key is stored in the write's own transaction."""
    digest = hashlib.sha256(repr(request).encode()).hexdigest()
    this = (idempotency_keys.c.user_id == user.id, idempotency_keys.c.key == key)

    def guarded(connection: Connection) -> Answer:
        taking = insert(connection, idempotency_keys).values(
            user_id=user.id, key=key, request_sha256=digest, at=clock.now()
        )
        if connection.scalar(taking.on_conflict_do_nothing().returning(idempotency_keys.c.key)):
            response = write(connection)
            connection.execute(idempotency_keys.update().where(*this).values(response=response.model_dump(mode="json")))
            return response
        earlier = connection.execute(sa.select(idempotency_keys).where(*this)).one()
        if earlier.request_sha256 != digest:
            raise Conflict("This Idempotency-Key was used for a different request.")
        return kind.model_validate(earlier.response)

    return db.transact(guarded if key else write)


def supersede(connection: Connection, user: User, keys: Sequence[str]) -> list[dict[str, Any]]:
    """Uses up keys whose requests may still be on their way, and returns the responses of those that have arrived."""
    unsent = {"user_id": user.id, "request_sha256": "superseded", "at": clock.now()}
    for key in keys:
        connection.execute(insert(connection, idempotency_keys).values(key=key, **unsent).on_conflict_do_nothing())
    own = (idempotency_keys.c.user_id == user.id, idempotency_keys.c.key.in_(keys))
    return list(filter(None, connection.scalars(sa.select(idempotency_keys.c.response).where(*own))))
