"""The watch list: plots in which the model sees damage, while their season runs."""

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.review import Page, Watched
from schemas.tables.claims import claims, viewings
from worker.auth.roles import User
from worker.db.bulk import insert_each
from worker.db.database import Database


def watch_list(connection: Connection, after: int, limit: int | None) -> list[Watched]:
    """Highest score first. `after` is how many to pass over."""
    columns = claims.c["score", "crop", "season", "region", "submitter", "phone"]
    query = sa.select(claims.c.id.label("claim_id"), claims.c.name.label("claim"), *columns).where(claims.c.watched)
    query = query.order_by(claims.c.score.desc(), claims.c.id).offset(after).limit(limit)
    return [Watched(**row) for row in connection.execute(query).mappings()]


def view_watch_list(db: Database, user: User, after: int, limit: int) -> Page[Watched]:
    """A page of the list. It gives the model's answer away, so its reader can no longer audit those claims blind."""
    with db.write() as connection:
        items = watch_list(connection, after, limit)
        insert_each(
            connection, viewings, [{"claim_id": one.claim_id, "user_id": user.id} for one in items], skip_known=True
        )
    return Page(items=items, cursor=str(after + limit) if len(items) == limit else None)
