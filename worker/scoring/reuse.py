"""Finds each new photo's copies among all the photos ever received."""

from collections.abc import Mapping
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.tables.ledger import fingerprints, photos
from worker.db.bulk import insert_each
from worker.db.database import Database, in_values, lock
from worker.db.rows import fetch_all, select_row
from worker.images.alignment import same_picture
from worker.images.code_index import CodeIndex
from worker.images.fingerprint import Fingerprint, codes_of

MOST_TRIED = 4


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
            candidates = self.index.candidates(list(by_photo), codes_of([one.code for one in by_photo.values()]))
            wanted = {photo for own, others in candidates.items() if others for photo in (own, *others)}
            query = select_row(Thumbnail, fingerprints, photos).select_from(fingerprints.join(photos))
            stored = fetch_all(
                connection, Thumbnail, query.where(in_values(connection, fingerprints.c.photo_id, wanted))
            )
        return confirm(candidates, {row.photo_id: row for row in stored})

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
        lock(connection, "fingerprints")
        insert_each(connection, fingerprints, rows, skip_known=True)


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
