"""Matches manifest rows to photos by name, whichever of the two came first."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import GroupedBy, StorageState
from schemas.tables.claims import claims
from schemas.tables.ledger import manifest_rows, photos
from worker.db.bulk import update_each
from worker.db.database import in_values
from worker.db.rows import fetch_all
from worker.intake.grouping import claim_from_path, claims_for, move_photos
from worker.storage.names import comparable
from worker.storage.sources import Source

# Each match looks at all photos of the same name, and every phone writes IMG_0001.jpg. So a large import doubles its
# batches, up to this many photos, which hold the intake lock for a few seconds.
MOST_MATCHED_AT_ONCE = 16_000
AMBIGUOUS = "several photos have this name; give its folder too"
CONTESTED = "the manifest lists this photo under more than one claim"


class PhotoListing(NamedTuple):
    """A manifest's row for one photo."""

    id: int
    claim_id: int
    claim_name: str
    plot: str | None
    prefix: str
    photo: str
    name: str
    imported_at: datetime
    extra: dict[str, str]
    photo_id: int | None
    problem: str | None


class NamedPhoto(NamedTuple):
    id: int
    key: str
    name: str
    claim_id: int
    tie: GroupedBy
    presence: StorageState


def match_names(connection: Connection, bucket: str, names: Collection[str]) -> set[int]:
    """Ties the photos with these file names to their manifests' claims. Returns the claims that need a refresh."""
    listed = sa.select(manifest_rows, claims.c.name.label("claim_name"), claims.c.plot).join(claims)
    rows = fetch_all(
        connection,
        PhotoListing,
        listed.where(manifest_rows.c.bucket == bucket, in_values(connection, manifest_rows.c.name, names)),
    )
    if not rows:
        return set()
    named = sa.select(*photos.c["id", "key", "name", "claim_id", "tie", "presence"]).order_by(photos.c.id)
    wanted = in_values(connection, photos.c.name, {row.name for row in rows})
    versions: dict[str, dict[str, list[NamedPhoto]]] = defaultdict(lambda: defaultdict(list))
    for photo in fetch_all(connection, NamedPhoto, named.where(wanted, photos.c.bucket == bucket)):
        versions[photo.name][photo.key].append(photo)
    rows_by_place = defaultdict(list)
    for row in rows:
        rows_by_place[row.name, row.prefix].append(row)

    matches: dict[int, tuple[int | None, str | None]] = {}
    claimants: dict[tuple[str, str], list[PhotoListing]] = defaultdict(list)
    for (name, prefix), namesakes in rows_by_place.items():
        found = candidates(namesakes, [key for key in versions[name] if key.startswith(prefix)], prefix)
        for row, keys in zip(namesakes, found, strict=True):
            # A photo that was moved leaves its old key behind in the ledger.
            keys = [key for key in keys if any(v.presence == StorageState.PRESENT for v in versions[name][key])] or keys
            matches[row.id] = (None, AMBIGUOUS if keys else None)
            if len(keys) == 1:
                claimants[name, keys[0]].append(row)

    moves: dict[int, int] = {}
    for (name, key), rivals in claimants.items():
        # A later manifest corrects an earlier one.
        newest = max(row.imported_at for row in rivals)
        winners = {row.claim_id for row in rivals if row.imported_at == newest}
        for row in rivals:
            matches[row.id] = (versions[name][key][-1].id, None) if len(winners) == 1 else (None, CONTESTED)
        if len(winners) == 1:
            claim = winners.pop()
            moves |= {v.id: claim for v in versions[name][key] if (v.claim_id, v.tie) != (claim, GroupedBy.MANIFEST)}

    changed = [row for row in rows if (row.photo_id, row.problem) != matches[row.id]]
    updates = [{"id": row.id, "photo_id": matches[row.id][0], "problem": matches[row.id][1]} for row in changed]
    update_each(connection, manifest_rows, updates)
    touched = move_photos(connection, moves, GroupedBy.MANIFEST) | {row.claim_id for row in changed}

    # A match by name alone is undone when a better photo, or a rival, turns up.
    still_matched = {photo_id for photo_id, _ in matches.values()}
    key_of = {photo.id: key for keys in versions.values() for key, same in keys.items() for photo in same}
    for row in changed:
        if row.photo_id is None or row.photo_id not in key_of:
            continue
        same = versions[row.name][key_of[row.photo_id]]
        if same[-1].id not in still_matched:
            path_claim = claim_from_path(source := Source(bucket, row.prefix), same[0].key)
            claim = claims_for(connection, source, [path_claim])[0][path_claim.key]
            touched |= move_photos(connection, {photo.id: claim for photo in same}, path_claim.tie)
    return touched


def candidates(rows: Sequence[PhotoListing], keys: Sequence[str], prefix: str) -> list[list[str]]:
    """The keys that each row may mean. Rows and keys all share one file name, as every phone's IMG_0001.jpg does."""
    by_path, by_tail, by_folder = defaultdict(list), defaultdict(list), defaultdict(set)
    for key in keys:
        parts = comparable(key).split("/")
        by_path[comparable(key.removeprefix(prefix))].append(key)
        for start in range(len(parts)):
            by_tail["/".join(parts[start:])].append(key)
        for folder in parts[max(0, prefix.count("/") - 1) : -1]:
            by_folder[folder].add(key)

    def certain(row: PhotoListing) -> list[str]:
        """The keys that a row names for sure: by a path, which may start above the source, or by its claim's folder."""
        if prefix + row.photo in known and "/" in row.photo:
            return [prefix + row.photo]
        parts = comparable(row.photo).split("/")
        if len(parts) > 1:
            tails = ["/".join(parts[start:]) for start in range(len(parts))]
            return by_tail.get(tails[0]) or next((by_path[tail] for tail in tails if tail in by_path), [])
        hints = (row.extra.get("_uuid"), row.claim_name, row.plot)
        return next((sorted(by_folder[folder]) for h in hints if h and (folder := comparable(h)) in by_folder), [])

    known = set(keys)
    sure = [certain(row) for row in rows]
    taken = {key for found in sure for key in found}
    free = [key for key in keys if key not in taken]
    free_by_name = defaultdict(list)
    for key in free:
        free_by_name[key.rpartition("/")[2]].append(key)

    def by_name_alone(row: PhotoListing) -> list[str]:
        # Two are enough to show that it is ambiguous.
        if "/" in row.photo:
            return []
        return [prefix + row.photo] if prefix + row.photo in known else (free_by_name.get(row.photo) or free)[:3]

    return [found or by_name_alone(row) for row, found in zip(rows, sure, strict=True)]
