"""Reports the manifest rows that have no photo, and the photos that have no row."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import GroupedBy, StorageState
from schemas.tables.claims import claims
from schemas.tables.ledger import manifest_rows, photos
from worker.db.database import Query, count, starts_with
from worker.db.photo_queries import PLACES
from worker.intake.manifest import ClaimManifest
from worker.intake.places import under
from worker.storage.sources import Source

SHOWN = 20


@dataclass(frozen=True)
class Mismatches:
    claims: int
    rows_without_photo: int
    photos_without_row: int
    first_rows: list[dict[str, Any]]
    first_photos: list[str]


def unmatched_rows(source: Source | None = None) -> Query:
    problem = sa.func.coalesce(
        manifest_rows.c.problem, sa.case((manifest_rows.c.photo == "", "the row names no photo"), else_="not received")
    )
    query = sa.select(
        *manifest_rows.c["manifest", "line", "photo"], claims.c.name.label("claim"), problem.label("problem")
    )
    query = query.join(claims).where(manifest_rows.c.photo_id.is_(None)).order_by(manifest_rows.c.id)
    if source is None:
        return query
    return query.where(manifest_rows.c.bucket == source.bucket, starts_with(manifest_rows.c.prefix, source.prefix))


def mismatches(connection: Connection, source: Source, manifest: ClaimManifest) -> Mismatches:
    rows = unmatched_rows(source)
    lists_photos = any(claim.photos for claim in manifest.claims)
    tie = photos.c.tie if lists_photos else claims.c.tie
    unlisted = (
        sa.select(PLACES.c.key)
        .select_from(PLACES.join(photos, photos.c.id == PLACES.c.photo_id).join(claims))
        .where(under(PLACES, source), PLACES.c.presence == StorageState.PRESENT, tie != GroupedBy.MANIFEST)
    )
    return Mismatches(
        len(manifest.claims),
        count(connection, rows),
        count(connection, unlisted),
        [dict(row) for row in connection.execute(rows.limit(SHOWN)).mappings()],
        [key.removeprefix(source.prefix) for key in connection.scalars(unlisted.order_by(PLACES.c.key).limit(SHOWN))],
    )
