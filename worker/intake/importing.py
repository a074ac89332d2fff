"""Stores a manifest's claims and rows, and reports what does not match."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import GroupedBy, StorageState, normalise
from schemas.tables.claims import claim_folders, claims
from schemas.tables.ledger import manifest_rows, photos
from worker import clock
from worker.claims.queries import load_claims, lock_claims
from worker.claims.refresh import refresh_claims
from worker.db.bulk import insert_each, update_each
from worker.db.database import Database, Query, count, in_values, insert, lock, starts_with
from worker.intake.grouping import folder_key, move_photos, new_claim
from worker.intake.ledger import INTAKE
from worker.intake.listing import in_source
from worker.intake.manifest import ClaimManifest, ListedClaim
from worker.intake.matching import MOST_MATCHED_AT_ONCE, match_names
from worker.storage.names import file_name
from worker.storage.sources import Source

FIELDS = (
    "plot",
    "farmer",
    "submitter",
    "insured_crop",
    "region",
    "season_start",
    "season_end",
    "latitude",
    "longitude",
)
SHOWN = 20


@dataclass(frozen=True)
class Mismatches:
    rows_without_photo: int
    photos_without_row: int
    first_rows: list[dict[str, Any]]
    first_photos: list[str]


def claim_key(name: str, season: str) -> str:
    """The key of a claim that a manifest names. It holds no source, since the insurer's own ids hold across them."""
    return "claim:" + json.dumps([name, normalise(season)], ensure_ascii=False)


def import_manifest(db: Database, source: Source, manifest: ClaimManifest) -> None:
    """Stores a manifest's claims and rows.

    Each claim is stored whole in one transaction, so none is ever complete with only some of its rows.
    """
    seasons = Counter(claim.name for claim in manifest.claims)
    store = partial(_store, source=source, manifest=manifest.name, at=clock.now(), seasons=seasons)
    some: list[ListedClaim] = []
    rows, enough = 0, 2000
    for claim in manifest.claims:
        some.append(claim)
        if (rows := rows + max(1, len(claim.photos))) >= enough or claim is manifest.claims[-1]:
            db.transact(partial(store, listed=some))
            some, rows, enough = [], 0, min(2 * enough, MOST_MATCHED_AT_ONCE)


def _store(
    connection: Connection,
    listed: Sequence[ListedClaim],
    source: Source,
    manifest: str,
    at: datetime,
    seasons: Counter[str],
) -> None:
    lock(connection, INTAKE)
    ids = store_claims(connection, source, listed)
    rows: list[dict[str, Any]] = [
        {"claim_id": claim_id, "bucket": source.bucket, "prefix": source.prefix, "photo": row.photo}
        | {"name": file_name(row.photo), "manifest": manifest, "line": row.line, "imported_at": at, "date": row.date}
        | dict(zip(("latitude", "longitude"), row.place or (None, None), strict=True))
        | {"extra": row.extra}
        for claim_id, claim in zip(ids, listed, strict=True)
        for row in claim.photos.values()
    ]
    blank = manifest_rows.c.photo == ""
    connection.execute(manifest_rows.delete().where(in_values(connection, manifest_rows.c.claim_id, ids), blank))
    if rows:
        new = insert(connection, manifest_rows)
        identity = ["claim_id", "bucket", "prefix", "photo"]
        changes = {name: new.excluded[name] for name in rows[0] if name not in identity}
        connection.execute(new.on_conflict_do_update(index_elements=identity, set_=changes), rows)

    folders = {folder_key(source.below(c.name)): i for i, c in zip(ids, listed, strict=True) if seasons[c.name] == 1}
    touched = _adopt_folders(connection, folders)
    touched |= match_names(connection, source.bucket, {row["name"] for row in rows} - {""})
    refresh_claims(connection, touched | set(ids))


def store_claims(connection: Connection, source: Source, listed: Sequence[ListedClaim]) -> list[int]:
    """Makes or updates the claims, and returns their ids. A field that is not given keeps its value."""
    keys = [claim_key(claim.name, claim.season) for claim in listed]
    made = [
        new_claim(key, claim.name, source, GroupedBy.MANIFEST) | {"season": claim.season or None}
        for key, claim in zip(keys, listed, strict=True)
    ]
    insert_each(connection, claims, made, skip_known=True)
    ids = connection.scalars(sa.select(claims.c.id).where(in_values(connection, claims.c.key, keys))).all()
    lock_claims(connection, ids)
    stored = {claim.key: claim for claim in load_claims(connection, ids)}
    updates = [
        {name: getattr(stored[key], name) for name in ("id", "declared_complete", "extra", *FIELDS)} | claim.fields
        for key, claim in zip(keys, listed, strict=True)
    ]
    update_each(connection, claims, updates)
    return [stored[key].id for key in keys]


def _adopt_folders(connection: Connection, folders: dict[str, int]) -> set[int]:
    if not folders:
        return set()
    new = insert(connection, claim_folders)
    adoptions = [{"key": key, "claim_id": claim_id} for key, claim_id in folders.items()]
    connection.execute(
        new.on_conflict_do_update(index_elements=["key"], set_={"claim_id": new.excluded.claim_id}), adoptions
    )
    inside = sa.select(photos.c.id, claims.c.key).join(claims).where(in_values(connection, claims.c.key, folders))
    return move_photos(connection, {row.id: folders[row.key] for row in connection.execute(inside)}, GroupedBy.FOLDER)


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
        sa.select(photos.c.key)
        .join(claims)
        .where(in_source(source), photos.c.presence == StorageState.PRESENT, tie != GroupedBy.MANIFEST)
    )
    return Mismatches(
        count(connection, rows),
        count(connection, unlisted),
        [dict(row) for row in connection.execute(rows.limit(SHOWN)).mappings()],
        [key.removeprefix(source.prefix) for key in connection.scalars(unlisted.order_by(photos.c.key).limit(SHOWN))],
    )
