"""The places where photos lie or lay, and how a listing differs from them. A photo is its bytes, not its place."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import GroupedBy, PhotoState, StorageState
from schemas.tables.ledger import other_places, photos
from worker.db.bulk import update_each
from worker.db.database import in_values, starts_with
from worker.db.photo_queries import PHOTOS_WITH_DECISION, is_usable
from worker.db.rows import fetch_all, select_row
from worker.storage.base import StoredFile
from worker.storage.sources import Source

# Bytes that more photos than this share, such as an app's placeholder, say nothing about whose they are.
MOST_TWINS = 50


class Place(NamedTuple):
    """One place, with its photo. `number` is as in `PLACES`."""

    number: int
    bucket: str
    key: str
    version: str
    presence: StorageState
    photo_id: int
    claim_id: int
    tie: GroupedBy
    state: PhotoState
    size: int
    sha256: str | None
    kept_in: str | None
    version_id: str | None
    needs_retake: bool

    @property
    def is_first(self) -> bool:
        """Whether the photo's own row holds this place."""
        return self.number % 2 == 0


@dataclass
class Comparison:
    """How some listed files differ from the ledger."""

    known: dict[str, Place] = field(default_factory=dict)
    new: list[StoredFile] = field(default_factory=list)
    # The other versions that have lain at each key, oldest photo first.
    earlier: dict[str, list[Place]] = field(default_factory=dict)


def load_places(connection: Connection, chosen: Callable[[sa.Table], sa.ColumnElement[bool]]) -> list[Place]:
    """The places that meet a condition, which is put to each of the two tables that hold places."""
    shared = {"photo_id": photos.c.id, "needs_retake": (photos.c.state != PhotoState.WAITING) & ~is_usable()}
    first = select_row(Place, photos, number=2 * photos.c.id, **shared).select_from(PHOTOS_WITH_DECISION)
    others = select_row(Place, other_places, photos, number=2 * other_places.c.id + 1, **shared).select_from(
        PHOTOS_WITH_DECISION.join(other_places, other_places.c.photo_id == photos.c.id)
    )
    found = fetch_all(connection, Place, first.where(chosen(photos)).union_all(others.where(chosen(other_places))))
    return sorted(found, key=lambda place: (place.photo_id, not place.is_first))


def places_of(connection: Connection, photo_ids: Collection[int]) -> list[Place]:
    return load_places(connection, lambda _: in_values(connection, photos.c.id, photo_ids)) if photo_ids else []


def under(table: sa.FromClause, source: Source) -> sa.ColumnElement[bool]:
    return sa.and_(table.c.bucket == source.bucket, starts_with(table.c.key, source.prefix))


def in_source(source: Source) -> sa.ColumnElement[bool]:
    """Whether a photo lies, or lay, in a source."""
    return under(photos, source) | photos.c.id.in_(
        sa.select(other_places.c.photo_id).where(under(other_places, source))
    )


def compare(connection: Connection, bucket: str, files: Sequence[StoredFile]) -> Comparison:
    keys = [file.key for file in files]
    at_key = defaultdict(list)
    for place in load_places(
        connection, lambda table: (table.c.bucket == bucket) & in_values(connection, table.c.key, keys)
    ):
        at_key[place.key].append(place)
    result = Comparison()
    for file in files:
        same = next((place for place in at_key[file.key] if place.version == file.version), None)
        if same:
            result.known[file.key] = same
        else:
            result.new.append(file)
        if others := [place for place in at_key[file.key] if place is not same]:
            result.earlier[file.key] = others
    return result


def load_twins(connection: Connection, hashes: Collection[str | None]) -> dict[str | None, list[Place]]:
    """The places of the photos that have these bytes, by their hash."""
    found = sa.select(photos.c.sha256).where(in_values(connection, photos.c.sha256, filter(None, hashes)))
    rare = connection.scalars(found.group_by(photos.c.sha256).having(sa.func.count() <= MOST_TWINS)).all()
    twins: dict[str | None, list[Place]] = defaultdict(list)
    for place in load_places(connection, lambda _: in_values(connection, photos.c.sha256, rare)) if rare else ():
        twins[place.sha256].append(place)
    return twins


def update_places(connection: Connection, changes: Sequence[tuple[Place, dict[str, object]]]) -> None:
    """Gives each place its values, in whichever table holds it."""
    for table, is_first in ((photos, True), (other_places, False)):
        rows = [values | {"id": place.number // 2} for place, values in changes if place.is_first == is_first]
        update_each(connection, table, rows)


def mark_removed(connection: Connection, bucket: str, keys: Collection[str]) -> None:
    """Notes that files are gone from storage.

    A removed photo leaves reports of its source. Its copy, its decision and its weight in its claim stay.
    """
    for table in (photos, other_places):
        chosen = (table.c.bucket == bucket, in_values(connection, table.c.key, keys))
        present = table.c.presence == StorageState.PRESENT
        connection.execute(table.update().where(*chosen, present).values(presence=StorageState.REMOVED))
