"""Each upload's lasting receipt: what became of every file, and which rows of its manifest met none."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import NotFound
from schemas.labels import Fate
from schemas.responses import FollowedItem, PastUpload, UploadItem
from schemas.tables.claims import claims
from schemas.tables.ledger import decisions, photos
from schemas.tables.uploads import upload_items, uploads
from worker import clock
from worker.db.bulk import insert_each
from worker.db.database import in_values
from worker.db.paging import Paging
from worker.db.photo_queries import LATEST_DECISION, is_usable

# A file that joined no claim cannot be found by an erasure, and its name may be a farmer's.
UNCLAIMED_ITEM_LIFE = timedelta(days=180)
items = upload_items.c


def store_receipt(connection: Connection, author: str, claim_count: int, given: Sequence[UploadItem]) -> int:
    row = {"at": clock.now(), "author": author, "claims": claim_count, "fates": Counter(item.fate for item in given)}
    upload_id: int = connection.execute(uploads.insert().values(row).returning(uploads.c.id)).scalar_one()
    trouble_first = sorted(given, key=lambda item: list(Fate).index(item.fate))
    insert_each(connection, upload_items, [item.model_dump() | {"upload_id": upload_id} for item in trouble_first])
    return upload_id


def past_uploads(connection: Connection, paging: Paging) -> list[PastUpload]:
    newest_first = paging.of(sa.select(uploads), {}, uploads.c.id.desc())
    return [PastUpload(**row) for row in connection.execute(newest_first).mappings()]


def past_upload(connection: Connection, upload_id: int) -> PastUpload:
    if not (row := connection.execute(sa.select(uploads).where(uploads.c.id == upload_id)).mappings().first()):
        raise NotFound(f"There is no upload {upload_id}.")
    return PastUpload(**row)


def items_of(connection: Connection, upload_id: int, paging: Paging | None = None) -> list[FollowedItem]:
    """An upload's items, trouble first, each with the claim that its photo is in now."""
    claim_id = sa.func.coalesce(photos.c.claim_id, items.claim_id)
    problem = sa.func.coalesce(photos.c.error, sa.case((~is_usable(), decisions.c.reason)))
    query = (
        sa.select(*items["name", "fate", "remark", "photo_id"], photos.c.state)
        .add_columns(claim_id.label("claim_id"), claims.c.name.label("claim"), problem.label("problem"))
        .select_from(upload_items.outerjoin(photos, photos.c.id == items.photo_id))
        .outerjoin(decisions, LATEST_DECISION)
        .outerjoin(claims, claims.c.id == claim_id)
        .where(items.upload_id == upload_id)
    )
    query = paging.of(query, {}, items.id) if paging else query.order_by(items.id)
    return [FollowedItem(**row) for row in connection.execute(query).mappings()]


def forget_items(connection: Connection, claim_ids: Collection[int], photo_ids: Collection[int]) -> None:
    """Deletes the items of erased claims, and those of the same uploads that joined no claim."""
    theirs = in_values(connection, items.claim_id, claim_ids) | in_values(connection, items.photo_id, photo_ids)
    touched = in_values(connection, items.upload_id, set(connection.scalars(sa.select(items.upload_id).where(theirs))))
    connection.execute(upload_items.delete().where(touched, theirs | items.claim_id.is_(None)))


def forget_unclaimed_items(connection: Connection) -> None:
    old = sa.select(uploads.c.id).where(uploads.c.at < clock.now() - UNCLAIMED_ITEM_LIFE)
    connection.execute(upload_items.delete().where(items.claim_id.is_(None), items.upload_id.in_(old)))
