"""Puts photos in claims: by folder, or alone. Manifests override both in `worker.intake.matching`."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import GroupedBy
from schemas.tables.claims import claim_folders, claims
from schemas.tables.ledger import photos
from worker import clock
from worker.claims.queries import claims_with_copies, lock_claims
from worker.db.bulk import insert_each, update_each
from worker.db.database import in_values
from worker.storage.names import comparable
from worker.storage.sources import Source


class PathClaim(NamedTuple):
    """The claim that a photo's place suggests. The key holds the whole path, so equal names never merge."""

    key: str
    name: str
    tie: GroupedBy


def claim_from_path(source: Source, key: str) -> PathClaim:
    path = key.removeprefix(source.prefix)
    alone, in_folder = path_claim_keys(source.bucket, key)
    folder = path.rpartition("/")[0]
    return PathClaim(in_folder, folder, GroupedBy.FOLDER) if folder else PathClaim(alone, path, GroupedBy.ALONE)


def path_claim_keys(bucket: str, key: str) -> tuple[str, str]:
    """The keys of a photo's own claim and of its folder's."""
    return f"photo:{bucket}:{key}", folder_key(Source(bucket, key.rpartition("/")[0] + "/"))


def folder_key(folder: Source) -> str:
    return f"folder:{folder.bucket}:{folder.prefix}"


def new_claim(key: str, name: str, source: Source, tie: GroupedBy) -> dict[str, object]:
    names = {"name": name, "search_name": comparable(name)}
    return names | {"key": key, "source": str(source), "tie": tie.value, "created_at": clock.now()}


def claims_for(
    connection: Connection, source: Source, path_claims: Iterable[PathClaim]
) -> tuple[dict[str, int], set[int]]:
    """The claim of each key, made where there is none, and those that existed. Needs the intake lock."""
    wanted = {claim.key: claim for claim in path_claims}
    found: dict[str, int] = {}
    renamed = []
    for row in connection.execute(
        sa.select(*claims.c["key", "id", "name"]).where(in_values(connection, claims.c.key, wanted))
    ):
        found[row.key] = row.id
        # Seen from further up, "c1" becomes "north/c1", and no longer looks the same as "south/c1".
        if len(name := wanted[row.key].name) > len(row.name):
            renamed.append({"id": row.id, "name": name, "search_name": comparable(name), "source": str(source)})
    if renamed:
        lock_claims(connection, [row["id"] for row in renamed])
        update_each(connection, claims, renamed)
    adopted = sa.select(claim_folders).where(in_values(connection, claim_folders.c.key, wanted))
    found |= {row.key: row.claim_id for row in connection.execute(adopted)}
    existed = set(found.values())
    if missing := [new_claim(key, one.name, source, one.tie) for key, one in wanted.items() if key not in found]:
        made = insert_each(connection, claims, missing, returning=("key", "id"))
        found |= {row.key: row.id for row in made}
    return found, existed


def move_photos(connection: Connection, moves: Mapping[int, int], tie: GroupedBy) -> set[int]:
    """Moves each photo to its claim. Returns the claims that need a refresh."""
    if not moves:
        return set()
    left = connection.scalars(sa.select(photos.c.claim_id).where(in_values(connection, photos.c.id, moves)))
    touched = {*left, *moves.values(), *claims_with_copies(connection, moves)}
    lock_claims(connection, touched)
    update_each(connection, photos, [{"id": p, "claim_id": claim, "tie": tie.value} for p, claim in moves.items()])
    return touched
