"""Stores a manifest's rows for photos, and drops the earlier rows that it corrects."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from more_itertools import map_reduce
from sqlalchemy import Connection

from schemas.tables.ledger import manifest_rows, photos
from worker.claims.refresh import refresh_claims
from worker.db.bulk import insert_each
from worker.db.database import in_values
from worker.db.rows import fetch_all, select_row
from worker.intake.finding import MatchedManifest
from worker.intake.manifest import ClaimManifest
from worker.intake.places import under
from worker.intake.planning import Plan
from worker.storage.names import file_name
from worker.storage.sources import Source


class StoredRow(NamedTuple):
    id: int
    claim_id: int
    bucket: str
    prefix: str
    photo: str
    name: str
    manifest: str
    imported_at: datetime
    photo_id: int | None
    by_name_alone: bool


def store_rows(
    connection: Connection,
    manifest: MatchedManifest,
    planned: Sequence[tuple[Plan, int]],
    photo_of: Mapping[str, int],
    at: datetime,
) -> None:
    source, ids = manifest.source, [claim_id for _, claim_id in planned]
    stored = select_row(StoredRow, manifest_rows).where(in_values(connection, manifest_rows.c.claim_id, ids))
    stored_of = map_reduce(fetch_all(connection, StoredRow, stored), lambda row: row.claim_id)
    shared = {"bucket": source.bucket, "prefix": source.prefix, "manifest": manifest.manifest.name, "imported_at": at}
    rows: dict[tuple[int, str], dict[str, Any]] = {}
    dropped = []
    for plan, claim_id in planned:
        earlier = stored_of.get(claim_id, [])
        same = {old.photo: old for old in earlier if (old.bucket, old.prefix) == (source.bucket, source.prefix)}
        listed = [_row(plan, photo, photo_of, same.get(photo)) for photo in plan.matched.listed.photos]
        rows |= {(claim_id, row["photo"]): shared | row | {"claim_id": claim_id} for row in listed}
        dropped += [same[row["photo"]].id for row in listed if row["photo"] in same]
        if earlier and listed:
            dropped += _corrected(earlier, listed, manifest.manifest, takes_known_photos=bool(plan.photos))
    if dropped:
        connection.execute(manifest_rows.delete().where(in_values(connection, manifest_rows.c.id, dropped)))
    insert_each(connection, manifest_rows, list(rows.values()))


def date_photos(connection: Connection, source: Source, claim_id: int, day: date, at: datetime) -> None:
    """Gives a date to the photos that an upload added to a stored claim."""
    shared: dict[str, Any] = {"claim_id": claim_id, "bucket": source.bucket, "prefix": source.prefix}
    connection.execute(manifest_rows.delete().filter_by(**shared))
    shared |= {"manifest": "upload", "imported_at": at, "date": day, "extra": {}}
    added = sa.select(*photos.c["id", "key"]).where(photos.c.claim_id == claim_id, under(photos, source))
    rows = [
        shared | {"photo": key.removeprefix(source.prefix), "name": file_name(key), "line": line, "photo_id": photo_id}
        for line, (photo_id, key) in enumerate(connection.execute(added), 1)
    ]
    insert_each(connection, manifest_rows, rows)
    refresh_claims(connection, {claim_id})


def _row(plan: Plan, photo: str, photo_of: Mapping[str, int], earlier: StoredRow | None) -> dict[str, Any]:
    listed, match = plan.matched.listed.photos[photo], plan.matched.rows[photo]
    photo_id = plan.photos[match].photo_id if match in plan.photos else None
    if match in plan.new_files:
        photo_id = photo_of[plan.new_files[match].key]
    by_name_alone = bool(photo_id) and match.by_name_alone
    # A row keeps the photo that it met, also when its file is gone.
    if not photo_id and earlier:
        photo_id, by_name_alone = earlier.photo_id, earlier.by_name_alone
    latitude, longitude = listed.place or (None, None)
    return {
        "photo": photo,
        "name": file_name(photo),
        "line": listed.line,
        "folder": listed.folder,
        "date": listed.date,
        "latitude": latitude,
        "longitude": longitude,
        "extra": listed.extra,
        "photo_id": photo_id,
        "by_name_alone": by_name_alone,
        "problem": None if photo_id else plan.problems.get(match) or match.problem,
    }


def _corrected(
    earlier: Sequence[StoredRow], listed: Sequence[dict[str, Any]], manifest: ClaimManifest, takes_known_photos: bool
) -> list[int]:
    """A claim's earlier rows without a photo that it no longer waits for.

    Those are the rows whose photo has now come, and all those of a manifest that this one corrects. A manifest that
    lists only the next week's photos corrects none.
    """
    names = {row["name"] for row in listed}
    dropped = []
    for together in map_reduce(earlier, lambda row: row.imported_at).values():
        received = {row.name for row in together if row.photo_id}
        repeats_it = bool(received) or takes_known_photos or together[0].manifest == manifest.name
        is_corrected = manifest.is_table and received <= names and repeats_it
        open_rows = (row for row in together if not row.photo_id)
        dropped += [row.id for row in open_rows if is_corrected or row.name in names or not row.photo]
    return dropped
