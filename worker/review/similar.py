"""The already-assessed photos that look most like a given one."""

import threading
import time
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from schemas.labels import Finding
from schemas.responses import SimilarPhoto
from schemas.review import Label
from schemas.tables.claims import assessments, claims
from schemas.tables.ledger import decisions, photos
from worker.db.database import Database
from worker.db.photo_queries import IS_STORED, LATEST_DECISION, DecidedPhoto
from worker.db.rows import fetch_all, select_row

RECENT_CLAIMS, MOST_PHOTOS = 4000, 20_000
# How long an index is kept. A small one is cheap to reload, and on a new desk every answer matters.
SECONDS_A_PHOTO = 30 / 2000


class AssessedPhoto(NamedTuple):
    id: int
    claim_id: int
    embedding: bytes
    finding: Finding
    cause: str | None
    photo_labels: dict[int, Label]


class SignatureIndex(NamedTuple):
    expires_at: float
    photos: list[AssessedPhoto]
    vectors: NDArray[Any]


class SimilarPhotos:
    """Finds similar photos. It keeps the signatures of recently assessed photos in memory, bundle by bundle."""

    def __init__(self, db: Database) -> None:
        self.db, self.loading = db, threading.Lock()
        self.indexes: dict[str, SignatureIndex] = {}

    def like(self, photo: DecidedPhoto, most: int = 4) -> list[SimilarPhoto]:
        if not photo.embedding or not (index := self._index(photo.bundle)).photos:
            return []
        found: dict[int, SimilarPhoto] = {}
        # Not a matrix product: BLAS's threads would go on spinning after it, on the cores that serve other requests.
        likeness = np.einsum("ij,j->i", index.vectors, _vectors([photo.embedding])[0])
        for row in np.argsort(-likeness)[:200]:
            other = index.photos[row]
            if other.claim_id not in (photo.claim_id, *found) and len(found) < most:
                label = other.photo_labels.get(other.id, other)
                found[other.claim_id] = SimilarPhoto(
                    photo_id=other.id, claim_id=other.claim_id, finding=label.finding, cause=label.cause
                )
        return list(found.values())

    def _index(self, bundle: str) -> SignatureIndex:
        with self.loading:
            index = self.indexes.get(bundle)
            if not index or time.monotonic() > index.expires_at:
                index = self.indexes[bundle] = self._load(bundle)
        return index

    def _load(self, bundle: str) -> SignatureIndex:
        final = sa.select(*assessments.c["claim_id", "finding", "cause", "photo_labels"])
        final = final.join(claims, claims.c.id == assessments.c.claim_id).where(
            claims.c.assessment_id == assessments.c.id
        )
        recent = final.where(assessments.c.user_id.is_not(None), ~claims.c.blind).order_by(assessments.c.id.desc())
        labels = recent.limit(RECENT_CLAIMS).subquery()
        query = (
            select_row(AssessedPhoto, photos, decisions, labels)
            .select_from(labels.join(photos, photos.c.claim_id == labels.c.claim_id))
            .join(decisions, LATEST_DECISION)
            .where(decisions.c.bundle == bundle, decisions.c.embedding.is_not(None))
            .where(IS_STORED)
        )
        with self.db.read() as connection:
            rows = fetch_all(connection, AssessedPhoto, query.limit(MOST_PHOTOS))
        vectors = _vectors([row.embedding for row in rows]) if rows else np.empty(0)
        return SignatureIndex(time.monotonic() + SECONDS_A_PHOTO * len(rows), rows, vectors)


def _vectors(embeddings: list[bytes]) -> NDArray[Any]:
    vectors = np.frombuffer(b"".join(embeddings), np.int8).reshape(len(embeddings), -1).astype(np.float32)
    scaled: NDArray[Any] = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1)
    return scaled
