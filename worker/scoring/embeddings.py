"""Keeps each photo's embedding, so that learning from it, or scoring it with new heads, needs no backbone."""

from collections.abc import Iterable, Mapping

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.tables.ledger import embeddings
from worker.db.bulk import insert_each
from worker.db.database import in_values


def keep_embeddings(connection: Connection, networks: str, vectors: Mapping[int, bytes]) -> None:
    rows = [{"photo_id": photo, "networks": networks, "vector": vector} for photo, vector in vectors.items()]
    insert_each(connection, embeddings, rows, skip_known=True)


def kept_embeddings(connection: Connection, networks: str, photo_ids: Iterable[int]) -> dict[int, bytes]:
    wanted = (embeddings.c.networks == networks, in_values(connection, embeddings.c.photo_id, photo_ids))
    found = connection.execute(sa.select(*embeddings.c["photo_id", "vector"]).where(*wanted))
    return {row.photo_id: bytes(row.vector) for row in found}
