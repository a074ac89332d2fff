"""Puts files that no manifest lists in claims: by their folder or alone, unless their bytes show a known claim."""

import posixpath
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from more_itertools import map_reduce
from sqlalchemy import Connection

from schemas.labels import SETTLED, GroupedBy, LinkKind, name_key
from schemas.rows import ClaimRow
from schemas.tables.claims import claim_folders, claims
from schemas.tables.ledger import photos
from worker import clock
from worker.claims.corrections import Change, apply_changes, search_columns
from worker.claims.identity import without_zeros, zero_variants
from worker.claims.queries import load_claims, lock_claims
from worker.claims.refresh import refresh_claims
from worker.claims.regrouping import link_claims, merge_claims, move_photos
from worker.db.bulk import insert_each
from worker.db.database import in_values
from worker.db.rows import fetch_all
from worker.intake.delivery import Delivery, Placement
from worker.intake.paths import PathClaim, claim_from_path
from worker.intake.places import Place
from worker.intake.recognising import Recognised
from worker.storage.base import Address
from worker.storage.sources import Source

AUTHOR = "intake"


def new_claim(
    key: str, name: str, source: Source, tie: GroupedBy, attributes: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    made = {
        "key": key,
        "name": name,
        "source": str(source) if source.bucket else "",
        "tie": tie.value,
        "created_at": clock.now(),
    }
    return made | search_columns({**(attributes or {}), "name": name})


def adopt_folders(connection: Connection, folders: dict[str, int]) -> None:
    """Makes later files in each folder, given by its key, belong to a claim."""
    if folders:
        connection.execute(claim_folders.delete().where(in_values(connection, claim_folders.c.key, folders)))
        insert_each(connection, claim_folders, [{"key": key, "claim_id": claim} for key, claim in folders.items()])


def is_regrouped(connection: Connection, source: Source, known: Iterable[Place]) -> bool:
    """Whether known files are now seen from further up: lone ones in a folder, or a folder under a longer name."""
    in_folders = [(place, path) for place in known if (path := claim_from_path(source, place)).tie == GroupedBy.FOLDER]
    by_folder = {path for place, path in in_folders if place.tie == GroupedBy.FOLDER}
    has_lone = any(place.tie == GroupedBy.ALONE for place, _ in in_folders)
    return has_lone or bool(_longer_names(connection, by_folder))


def place_by_path(
    connection: Connection, delivery: Delivery, new: Sequence[Address], known: Collection[Place]
) -> tuple[dict[str, Placement], set[int]]:
    """The claim of each new file, made where there is none, and the other claims that need a refresh."""
    source = delivery.intake.source
    every_file: list[Address | Place] = [*new, *known]
    path_of = {file.key: claim_from_path(source, file) for file in every_file}
    in_folders = [place for place in known if path_of[place.key].tie == GroupedBy.FOLDER]
    lone = {place.claim_id: path_of[place.key] for place in in_folders if place.tie == GroupedBy.ALONE}
    paths = {*lone.values(), *(path_of[file.key] for file in new)}
    claim_of = _stored_claims(connection, paths)
    recognised = Recognised(connection, delivery, new)
    for files in map_reduce(new, lambda file: posixpath.dirname(file.key)).values():
        recognised.add(files, claim_of.get(path_of[files[0].key].key))
    lone |= recognised.lone
    adopt_folders(connection, recognised.folders)
    unplaced = [file for file in new if file.key not in recognised.files]
    needed = {*lone.values(), *(path_of[file.key] for file in unplaced)}
    claim_of |= recognised.folders
    claim_of |= claims_for(connection, source, [path for path in needed if path.key not in claim_of])

    seen = paths | {path_of[place.key] for place in in_folders if place.tie == GroupedBy.FOLDER}
    renamed = _longer_names(connection, seen) | recognised.renamed
    lock_claims(connection, renamed)
    values = {one: {"name": path.name, "key": path.key, "source": str(source)} for one, path in renamed.items()}
    touched = apply_changes(
        connection, [Change(one, values[one.id]) for one in load_claims(connection, renamed)], AUTHOR
    )
    touched |= _gather(connection, {one: claim_of[path.key] for one, path in lone.items()})
    placed = {file.key: Placement(claim_of[path_of[file.key].key], path_of[file.key].tie) for file in unplaced}
    return placed | recognised.files, touched


def claims_for(connection: Connection, source: Source, paths: Collection[PathClaim]) -> dict[str, int]:
    """The claim of each path, by its key: the one that it has, an enrolled one of its name, or a new one."""
    found = _stored_claims(connection, paths)
    namesakes = _enrolled_namesakes(connection, [path for path in paths if path.key not in found])
    enrolled = {key: ids[0] for key, ids in namesakes.items() if len(ids) == 1}
    adopt_folders(connection, enrolled)
    missing = sorted(path for path in paths if path.key not in found and path.key not in enrolled)
    rows = [new_claim(path.key, path.name, source, path.tie) for path in missing]
    made = {row.key: row.id for row in insert_each(connection, claims, rows, returning=("key", "id"))}
    doubles = [(made[key], other) for key, ids in namesakes.items() if key in made for other in ids]
    link_claims(connection, doubles, LinkKind.DOUBLE)
    refresh_claims(connection, {other for _, other in doubles})
    return found | enrolled | made


def _stored_claims(connection: Connection, paths: Collection[PathClaim]) -> dict[str, int]:
    keys = [path.key for path in paths]
    own = sa.select(claims.c.key, claims.c.id).where(in_values(connection, claims.c.key, keys))
    adopted = sa.select(claim_folders).where(in_values(connection, claim_folders.c.key, keys))
    return {key: claim_id for query in (own, adopted) if keys for key, claim_id in connection.execute(query)}


def _enrolled_namesakes(connection: Connection, paths: Sequence[PathClaim]) -> dict[str, list[int]]:
    """The enrolled claims that each folder is named after. Of several seasons, those that are not yet settled."""
    names = {path: (path.name, posixpath.basename(path.name)) for path in paths if path.tie == GroupedBy.FOLDER}
    if not names:
        return {}
    variants = {variant for both in names.values() for name in both for variant in zero_variants(name)}
    query = sa.select(claims).where(in_values(connection, claims.c.search_name, variants), claims.c.enrolled)
    found = fetch_all(connection, ClaimRow, query.where(claims.c.merged_into.is_(None)))
    named = map_reduce(found, lambda claim: without_zeros(claim.name))
    namesakes = {}
    for path, (whole, last) in names.items():
        same = named.get(without_zeros(whole)) or named.get(without_zeros(last), [])
        same = [claim for claim in same if claim.search_name in (name_key(whole), name_key(last))] or same
        namesakes[path.key] = [claim.id for claim in [claim for claim in same if claim.status not in SETTLED] or same]
    return namesakes


def _longer_names(connection: Connection, paths: Collection[PathClaim]) -> dict[int, PathClaim]:
    """Seen from further up, "c1" becomes "north/c1", and no longer looks the same as "south/c1"."""
    nested = {path.key: path for path in paths if "/" in path.name}
    query = sa.select(*claims.c["id", "key", "name"]).where(in_values(connection, claims.c.key, nested))
    found = connection.execute(query) if nested else ()
    return {row.id: nested[row.key] for row in found if len(nested[row.key].name) > len(row.name)}


def _gather(connection: Connection, into: dict[int, int]) -> set[int]:
    """Merges the claims of lone photos into those of the folders that they are now in."""
    if not into:
        return set()
    held = sa.select(photos.c.id, photos.c.claim_id).where(in_values(connection, photos.c.claim_id, into))
    moves = {photo_id: into[claim_id] for photo_id, claim_id in connection.execute(held)}
    return merge_claims(connection, into, AUTHOR) | move_photos(connection, moves, GroupedBy.FOLDER)
