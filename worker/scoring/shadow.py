"""Scores photos with a bundle on trial, which decides nothing."""

import logging
import random
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from more_itertools import chunked

from schemas.labels import Outcome, Route
from schemas.tables.governance import shadow_decisions
from schemas.tables.ledger import photos
from worker.db.bulk import insert_each
from worker.db.rows import fetch_all, select_row
from worker.inference.bundle import short_hash
from worker.inference.cascade import Judgement
from worker.inference.loading import LoadedPhoto
from worker.inference.model import Model
from worker.scoring.pools.processes import BatchFailed
from worker.scoring.queue.leases import QueuedPhoto, Scope
from worker.scoring.queue.trials import awaiting_shadow
from worker.scoring.scorer import Scorer
from worker.scoring.stored import judge_stored
from worker.storage.base import Gone

log = logging.getLogger(__name__)

PHOTOS_A_CALL, BATCH = 20_000, 32


class ShadowDecision(NamedTuple):
    """What a bundle said of a photo. It is empty where the photo could not be scored."""

    photo_id: int
    outcome: Outcome | None = None
    route: Route | None = None
    p_damaged: float | None = None
    crop: str | None = None
    condition: str | None = None


def score_in_shadow(
    scorer: Scorer, scope: Scope, name: str, should_stop: Callable[[], bool] = lambda: False, audits_only: bool = False
) -> int:
    """Scores photos that the bundle awaits, and counts them.

    They are taken in random order and not leased: two workers that repeat each other change nothing.
    """
    with scorer.db.read() as connection:
        queries = awaiting_shadow(connection, name, audits_only)
        ids = {
            photo_id for query in queries for photo_id in connection.scalars(query.where(scope).limit(PHOTOS_A_CALL))
        }
    done = 0
    for some in chunked(random.sample(sorted(ids), len(ids)), BATCH):
        if should_stop():
            break
        with scorer.db.read() as connection:
            batch = fetch_all(connection, QueuedPhoto, select_row(QueuedPhoto, photos).where(photos.c.id.in_(some)))
        rows = [decision._asdict() | {"bundle": name} for decision in _score(scorer, scorer.model(name), batch)]
        with scorer.db.write() as connection:
            insert_each(connection, shadow_decisions, rows, skip_known=True)
        done += len(rows)
    return done


def _score(scorer: Scorer, model: Model, batch: Sequence[QueuedPhoto]) -> list[ShadowDecision]:
    """Scores a batch. If it fails its photos are tried alone, and one that fails alone is left out of the trial."""
    try:
        judged = _judge(scorer, model, batch)
    except BatchFailed as failure:
        if len(batch) > 1:
            return [decision for photo in batch for decision in _score(scorer, model, [photo])]
        log.warning("Photo %d is left out of the trial: %s", batch[0].id, failure, extra={"photo_id": batch[0].id})
        judged = {}
    return [_decision(photo.id, judged.get(photo.id)) for photo in batch]


def _judge(scorer: Scorer, model: Model, batch: Sequence[QueuedPhoto]) -> dict[int, Judgement]:
    addresses = [photo.address for photo in batch]
    views = {}
    # A photo that the bundle learnt from would flatter it.
    learnt = np.isin([short_hash(photo.sha256 or "0") for photo in batch], model.seen)
    unseen = {photo.id for photo, was_learnt in zip(batch, learnt, strict=True) if not was_learnt}
    for photo, loaded in zip(batch, scorer.decoders.load(addresses, model.manifest.sizes), strict=True):
        if not isinstance(loaded, LoadedPhoto | Gone):
            raise loaded
        if isinstance(loaded, LoadedPhoto) and loaded.views and photo.id in unseen:
            views[photo.id] = loaded.views
    return judge_stored(scorer.db, model, views)[0]


def _decision(photo_id: int, judgement: Judgement | None) -> ShadowDecision:
    if not judgement or not judgement.triage:
        return ShadowDecision(photo_id)
    verdict, p_damaged = judgement.verdict, judgement.triage.p_damaged
    return ShadowDecision(photo_id, verdict.outcome, verdict.route, p_damaged, verdict.crop, verdict.condition)
