"""Finds each new photo's copies among all the photos ever received."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import StorageState
from schemas.tables.ledger import fingerprints, photos
from worker.db.bulk import insert_each
from worker.db.database import Database, in_values, lock
from worker.db.rows import fetch_all, select_row
from worker.images.alignment import same_picture
from worker.images.code_index import CodeIndex
from worker.images.fingerprint import Fingerprint, codes_of

MOST_TRIED = 4
FINGERPRINTS_LOCK = "fingerprints"


class Thumbnail(NamedTuple):
    photo_id: int
    claim_id: int
    thumbnail: bytes


class ReuseSearch:
    """An index of every stored fingerprint, which catches up with other workers' before each search."""

    def __init__(self) -> None:
        self.index = CodeIndex()
        self.loaded_up_to = 0

    def copies(self, db: Database, by_photo: Mapping[int, Fingerprint]) -> set[tuple[int, int]]:
        """Finds the copies of some photos.

        Stores these photos' fingerprints before searching, so that of two workers the later sees the other's.
        """
        if not by_photo:
            return set()
        store_fingerprints(db, by_photo)
        with db.read() as connection:
            self.catch_up(connection)
            candidates = self._candidates(connection, by_photo)
            wanted = {photo for own, others in candidates.items() if others for photo in (own, *others)}
            query = select_row(Thumbnail, fingerprints, photos).select_from(fingerprints.join(photos))
            stored = fetch_all(
                connection, Thumbnail, query.where(in_values(connection, fingerprints.c.photo_id, wanted))
            )
            exact = exact_copies(connection, by_photo)
        return exact | confirm(candidates, {row.photo_id: row for row in stored})

    def _candidates(self, connection: Connection, by_photo: Mapping[int, Fingerprint]) -> dict[int, list[int]]:
        """The photos that may be copies of each. Those of its own claim, however many, hide none of another."""
        sibling = photos.alias("sibling")
        in_claim = sa.select(photos.c.id, sibling.c.id).join(sibling, sibling.c.claim_id == photos.c.claim_id)
        candidates = self.index.candidates(list(by_photo), codes_of([one.code for one in by_photo.values()]))
        near = {other for others in candidates.values() for other in others}
        crowding = in_claim.where(
            in_values(connection, photos.c.id, by_photo), in_values(connection, sibling.c.id, near)
        )
        crowded = Counter(own for own, other in connection.execute(crowding) if other in candidates[own])
        for own in (own for own, siblings in crowded.items() if siblings > 1):
            siblings = [other for _, other in connection.execute(in_claim.where(photos.c.id == own))]
            candidates[own] = (
                self.index.candidates([own], codes_of([by_photo[own].code]), siblings)[own] + candidates[own]
            )
        return candidates

    def catch_up(self, connection: Connection) -> None:
        newer = sa.select(*fingerprints.c["id", "photo_id", "code"]).order_by(fingerprints.c.id).limit(50_000)
        while rows := connection.execute(newer.where(fingerprints.c.id > self.loaded_up_to)).all():
            ids, photo_ids, codes = zip(*rows, strict=True)
            self.index.add(np.array(photo_ids), codes_of(list(codes)))
            self.loaded_up_to = ids[-1]
            if len(rows) < 50_000:
                break


def store_fingerprints(db: Database, by_photo: Mapping[int, Fingerprint]) -> None:
    rows = [{"photo_id": i, "code": one.code, "thumbnail": one.thumbnail} for i, one in by_photo.items()]
    with db.write() as connection:
        # Ids then become visible in order, and `catch_up` skips none.
        lock(connection, FINGERPRINTS_LOCK)
        # Erasure takes the same lock, so no thumbnail is stored after it.
        gone = sa.select(photos.c.id).where(
            in_values(connection, photos.c.id, by_photo), photos.c.presence == StorageState.ERASED
        )
        erased = set(connection.scalars(gone))
        insert_each(connection, fingerprints, [row for row in rows if row["photo_id"] not in erased], skip_known=True)


def exact_copies(connection: Connection, photo_ids: Collection[int]) -> set[tuple[int, int]]:
    """Pairs each photo with the first that has the same bytes in another claim, also if that one was erased."""
    other = photos.alias("other")
    first = sa.select(sa.func.min(other.c.id)).where(
        other.c.sha256 == photos.c.sha256, other.c.claim_id != photos.c.claim_id
    )
    found = connection.execute(
        sa.select(photos.c.id, first.scalar_subquery()).where(in_values(connection, photos.c.id, photo_ids))
    )
    return {(min(own, twin), max(own, twin)) for own, twin in found if twin}


def confirm(candidates: Mapping[int, list[int]], stored: Mapping[int, Thumbnail]) -> set[tuple[int, int]]:
    """The pairs of candidates that are really one picture.

    One copy of each photo is enough to flag it. Those in other claims are tried first, and those in its own claim only
    because a manifest may yet part the two.
    """
    alike = cache(lambda one, other: same_picture(stored[one].thumbnail, stored[other].thumbnail))
    found: set[tuple[int, int]] = set()
    for own in candidates.keys() & stored.keys():
        others = [other for other in candidates[own] if other in stored]
        others.sort(key=lambda other: stored[other].claim_id == stored[own].claim_id)
        pairs = ((min(own, other), max(own, other)) for other in others[:MOST_TRIED])
        found.update(islice((pair for pair in pairs if alike(*pair)), 1))
    return found
