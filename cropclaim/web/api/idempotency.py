"""A write sent twice with one Idempotency-Key happens once, and gets the same answer both times."""

import hashlib
from collections.abc import Callable
from typing import Annotated, TypeVar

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
