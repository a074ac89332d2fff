"""Agronomists' assessments as labelled embeddings. A photo is opened only if none was kept of it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import sqlalchemy as sa
from more_itertools import chunked
from sqlalchemy import Connection

from schemas.tables.ledger import decisions
from training.data.examples import DataSet, Example, unify_spellings
from training.data.reviews import GONE, AssessedPhoto, Review, nothing_to_learn, read_reviews
from training.heads.embedding import Embedder
from training.heads.rows import Rows
from training.heads.showing import NO_CLAIM, showing_their_label
from worker.claims.queries import load_claims, lock_claims
from worker.db.database import Database
from worker.inference.bundle import short_hash
from worker.inference.embedding import Space, from_bytes
from worker.inference.loading import load_photo
from worker.progress import track
from worker.scoring.embeddings import keep_embeddings, kept_embeddings
from worker.storage.photos import stored_bytes


def reviewed_rows(db: Database, embedder: Embedder, space: Space, data: DataSet, crop: str) -> Rows:
    """The assessed photos as rows to fit heads on. Photos that are passed over are added to `data.left_out`."""
    reviews, parts, claims = read_reviews(db, data, crop), [], []
    examples = unify_spellings([_example(review) for review in reviews])
    for some in track(list(chunked(zip(reviews, examples, strict=True), 64)), "Reading assessed photos"):
        found = _embeddings(db, embedder, [review.photo for review, _ in some])
        data.left_out[GONE] += [review.photo.name for review, _ in some if review.photo.id not in found]
        if usable := [(review, example) for review, example in some if review.photo.id in found]:
            placed = space.place(np.stack([from_bytes(found[review.photo.id]) for review, _ in usable]))
            hashes = [short_hash(review.photo.sha256) for review, _ in usable]
            parts.append(Rows.of([example for _, example in usable], placed, hashes, reviewed=True))
            claims += [review.photo.claim_id if review.of_whole_claim else NO_CLAIM for review, _ in usable]
    if not parts:
        raise nothing_to_learn(data)
    rows = Rows.joined(parts)
    shows = showing_their_label(space, rows, np.array(claims))
    names = {short_hash(review.photo.sha256): review.photo.name for review in reviews}
    data.left_out["it does not seem to show its claim's damage"] += [names[photo] for photo in rows.photo[~shows]]
    return rows.take(shows)


def without_reviews_in(db: Database, rows: Rows) -> Rows:
    """Drops what was learnt from this ledger's reviews before: some may since have been undone, audited or erased."""
    decided = sa.select(decisions.c.sha256).where(decisions.c.sha256.is_not(None))
    with db.read() as connection:
        hashes = np.fromiter(map(short_hash, connection.scalars(decided.execution_options(yield_per=10_000))), np.int64)
    return rows.take(~(rows.reviewed & np.isin(rows.photo, hashes)))


def _example(review: Review) -> Example:
    return Example(Path(), review.crop, review.condition, review.stage, review.extent, review.group)


def _embeddings(db: Database, embedder: Embedder, photos: Sequence[AssessedPhoto]) -> dict[int, bytes]:
    manifest = embedder.bundle.manifest
    with db.read() as connection:
        kept = kept_embeddings(connection, manifest.networks, [photo.id for photo in photos])
    pixels = {}
    for photo in photos:
        data = None if photo.id in kept else stored_bytes(db, embedder.settings, photo.id)
        if data and (views := load_photo(data, manifest.sizes).views):
            pixels[photo.id] = views[0]
    if not pixels:
        return kept
    made = dict(zip(pixels, (row.tobytes() for row in embedder.embed(list(pixels.values()))), strict=True))
    db.transact(partial(_keep, networks=manifest.networks, photos=photos, made=made))
    return kept | made


def _keep(connection: Connection, networks: str, photos: Sequence[AssessedPhoto], made: dict[int, bytes]) -> None:
    """Stores new embeddings in the ledger.

    A claim may have been erased meanwhile, and then nothing of its photos may be stored.
    """
    lock_claims(connection, claim_ids := {photo.claim_id for photo in photos})
    erased = {claim.id for claim in load_claims(connection, claim_ids) if claim.erased}
    keep_embeddings(
        connection, networks, {p.id: made[p.id] for p in photos if p.id in made and p.claim_id not in erased}
    )
