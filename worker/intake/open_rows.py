"""Binds manifest rows that still wait for their photos to the first files that they meet."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from more_itertools import map_reduce
from sqlalchemy import Connection

from schemas.labels import GroupedBy, name_key
from schemas.tables.claims import claims
from schemas.tables.ledger import manifest_rows, photos
from worker.claims.identity import zero_variants
from worker.claims.regrouping import move_photos
from worker.db.bulk import update_each
from worker.db.database import count_by, in_values
from worker.db.rows import fetch_all, select_row
from worker.intake.grouping import claims_for
from worker.intake.matching import AMBIGUOUS, CONTESTED, find_candidates, reference
from worker.intake.paths import claim_from_path
from worker.intake.places import places_of
from worker.storage.names import file_name
from worker.storage.sources import Source

# The bucket of a manifest that came with no source.
ANY_SOURCE = Source("", "")
# Literal, so that the partial index is used.
IS_OPEN = sa.text("(manifest_rows.photo_id IS NULL OR manifest_rows.by_name_alone)")
# Where more open rows than this share a file name, only those that name a file's folder are read.
CROWD = 20


class OpenRow(NamedTuple):
    id: int
    claim_id: int
    claim_name: str
    plot: str | None
    bucket: str
    prefix: str
    photo: str
    folder: str | None
    imported_at: datetime
    extra: dict[str, str]
    photo_id: int | None
    bound_key: str | None


class Meeting(NamedTuple):
    row: OpenRow
    by_name_alone: bool


@dataclass
class Meetings:
    # The rows that each file binds. They are all of one claim.
    by_key: dict[str, list[Meeting]] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)


def meet_open_rows(connection: Connection, source: Source, keys: Sequence[str]) -> Meetings:
    meetings, rivals_for = Meetings(), defaultdict(list)
    open_rows = _load(connection, source, keys) if keys else []
    for (bucket, prefix), rows in map_reduce(open_rows, lambda row: (row.bucket, row.prefix)).items():
        references = [reference(row.photo, row.folder, row.extra, row.claim_name, row.plot) for row in rows]
        root = prefix if bucket else source.prefix
        found = find_candidates(references, [key for key in keys if key.startswith(root)], root)
        spoken_for = set() if bucket else _in_claims_folders(connection, source, keys)
        for row, (candidates, by_name_alone) in zip(rows, found, strict=True):
            if not candidates or (by_name_alone and (row.photo_id or candidates[0] in spoken_for)):
                continue
            if len(candidates) > 1 and not row.photo_id:
                meetings.problems[row.id] = AMBIGUOUS
            elif len(candidates) == 1 and candidates[0] != row.bound_key:
                rivals_for[candidates[0]].append(Meeting(row, by_name_alone))
    for key, rivals in rivals_for.items():
        # A row that names the folder goes first, and then a later manifest corrects an earlier one.
        best = max((not rival.by_name_alone, rival.row.imported_at) for rival in rivals)
        winners = [rival for rival in rivals if (not rival.by_name_alone, rival.row.imported_at) == best]
        if len({winner.row.claim_id for winner in winners}) == 1:
            meetings.by_key[key] = [rival for rival in rivals if rival.row.claim_id == winners[0].row.claim_id]
        else:
            meetings.problems |= {winner.row.id: CONTESTED for winner in winners}
    return meetings


def bind_rows(connection: Connection, meetings: Meetings, photo_of: Mapping[str, int]) -> set[int]:
    """Stores the meetings, and returns the claims that need a refresh."""
    met = [(one, photo_of[key]) for key, found in meetings.by_key.items() for one in found]
    bound = [
        {"id": one.row.id, "photo_id": photo, "problem": None, "by_name_alone": one.by_name_alone} for one, photo in met
    ]
    update_each(connection, manifest_rows, bound)
    update_each(connection, manifest_rows, [{"id": row, "problem": text} for row, text in meetings.problems.items()])
    # A match by name alone gives way to the claim's own file, and its photo goes where its path puts it.
    displaced = {one.row.photo_id: one.row for one, photo in met if one.row.photo_id and one.row.photo_id != photo}
    touched: set[int] = set()
    for place in (place for place in places_of(connection, displaced) if place.is_first):
        row = displaced[place.photo_id]
        source = Source(place.bucket, row.prefix if row.bucket else place.key[: place.key.rfind("/") + 1])
        path = claim_from_path(source, place)
        touched |= move_photos(connection, {place.photo_id: claims_for(connection, source, [path])[path.key]}, path.tie)
    return touched


def _load(connection: Connection, source: Source, keys: Sequence[str]) -> list[OpenRow]:
    """The open rows that may mean one of these files."""
    folders = {key[: key.rfind("/") + 1] for key in keys}
    prefixes = {"", *(folder[: end + 1] for folder in folders for end, sign in enumerate(folder) if sign == "/")}
    applies = (
        IS_OPEN,
        manifest_rows.c.bucket.in_([source.bucket, ANY_SOURCE.bucket]),
        in_values(connection, manifest_rows.c.prefix, prefixes),
    )
    named = in_values(connection, manifest_rows.c.name, set(map(file_name, keys)))
    counts = count_by(connection, sa.select(manifest_rows.c.name).where(*applies, named))
    if not counts:
        return []
    query = select_row(OpenRow, manifest_rows, claims, claim_name=claims.c.name, bound_key=photos.c.key)
    joined = manifest_rows.join(claims).outerjoin(photos, photos.c.id == manifest_rows.c.photo_id)
    query = query.select_from(joined).where(*applies, in_values(connection, manifest_rows.c.name, counts))
    if crowded := {name for name, rows in counts.items() if rows > CROWD}:
        is_rare = ~in_values(connection, manifest_rows.c.name, crowded)
        query = query.where(is_rare | _names_a_folder(connection, [key for key in keys if file_name(key) in crowded]))
    return fetch_all(connection, OpenRow, query.order_by(manifest_rows.c.id))


def _names_a_folder(connection: Connection, keys: Sequence[str]) -> sa.ColumnElement[bool]:
    split = [key.split("/") for key in keys]
    tails = {"/".join(parts[start:]) for parts in split for start in range(len(parts) - 1)}
    folders = {
        variant for folder in {one for parts in split for one in parts[:-1]} for variant in zero_variants(folder)
    }
    return sa.or_(
        in_values(connection, manifest_rows.c.photo, tails),
        in_values(connection, sa.func.lower(manifest_rows.c.photo, type_=sa.Text), map(str.lower, tails)),
        in_values(connection, manifest_rows.c.folder, folders),
        in_values(connection, manifest_rows.c.extra["_uuid"].as_string(), folders),
        in_values(connection, claims.c.search_name, folders),
        in_values(connection, claims.c.plot_key, folders),
    )


def _in_claims_folders(connection: Connection, source: Source, keys: Sequence[str]) -> set[str]:
    """The files whose folder is named after a listed claim. No other claim's row takes one by its name alone."""
    folder_of = {key: name_key(key.removeprefix(source.prefix).rpartition("/")[0].rpartition("/")[2]) for key in keys}
    query = sa.select(claims.c.search_name).where(in_values(connection, claims.c.search_name, set(folder_of.values())))
    listed = set(connection.scalars(query.where(claims.c.tie == GroupedBy.MANIFEST)))
    return {key for key, folder in folder_of.items() if folder in listed}
