"""The already-assessed photos that look most like a given one."""

import threading
import time
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from schemas.labels import StorageState
from schemas.tables.claims import assessments, claims
from schemas.tables.ledger import decisions, photos
from worker.db.database import Database, Record, records

RECENT_CLAIMS, MOST_PHOTOS = 4000, 20_000
SHELF_SECONDS = 30


class SignatureIndex(NamedTuple):
    loaded_at: float
    bundle: str
    photos: list[Record]
    vectors: NDArray[Any]


class SimilarPhotos:
    """Keeps the embeddings of recently assessed photos in memory."""

    def __init__(self, db: Database) -> None:
        self.db, self.loading = db, threading.Lock()
        self.shelves: dict[str, SignatureIndex] = {}

    def like(self, photo: Record, most: int = 4) -> list[dict[str, Any]]:
        if not photo.embedding or not (shelf := self._shelf(photo.bundle)).photos:
            return []
        found: dict[int, dict[str, Any]] = {}
        for row in np.argsort(-(shelf.vectors @ _vectors([photo.embedding])[0]))[:200]:
            other = shelf.photos[row]
            if other.claim_id != photo.claim_id and len(found) < most:
                label = other.photo_labels.get(str(other.id)) or vars(other)
                about = {
                    "photo_id": other.id,
                    "claim_id": other.claim_id,
                    "finding": label["finding"],
                    "cause": label["cause"],
                }
                found.setdefault(other.claim_id, about)
        return list(found.values())

    def _shelf(self, bundle: str) -> SignatureIndex:
        with self.loading:
            shelf = self.shelves.get(bundle)
            # A small shelf is cheap to reload, and on a new desk every answer matters.
            if not shelf or time.monotonic() - shelf.loaded_at > SHELF_SECONDS * len(shelf.photos) / 2000:
                shelf = self.shelves[bundle] = self._load(bundle)
        return shelf

    def _load(self, bundle: str) -> SignatureIndex:
        final = sa.select(*assessments.c["claim_id", "finding", "cause", "photo_labels"])
        final = final.join(claims, claims.c.id == assessments.c.claim_id).where(
            claims.c.assessment_id == assessments.c.id
        )
        recent = final.where(assessments.c.user_id.is_not(None), ~claims.c.blind).order_by(assessments.c.id.desc())
        labels = recent.limit(RECENT_CLAIMS).subquery()
        query = (
            sa.select(photos.c.id, decisions.c.embedding, labels)
            .select_from(labels.join(photos, photos.c.claim_id == labels.c.claim_id))
            .join(decisions, decisions.c.id == photos.c.decision_id)
            .where(
                decisions.c.bundle == bundle,
                decisions.c.embedding.is_not(None),
                photos.c.presence == StorageState.PRESENT,
            )
        )
        with self.db.read() as connection:
            rows = records(connection, query.limit(MOST_PHOTOS))
        return SignatureIndex(
            time.monotonic(), bundle, rows, _vectors([row.embedding for row in rows]) if rows else np.empty(0)
        )


def _vectors(embeddings: list[bytes]) -> NDArray[Any]:
    vectors = np.frombuffer(b"".join(embeddings), np.int8).reshape(len(embeddings), -1).astype(np.float32)
    scaled: NDArray[Any] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1)
    return scaled
