"""Work that needs a model but decides nothing: heat maps for the desk, and scoring in shadow."""

import random
from collections.abc import Callable, Sequence

import numpy as np
import sqlalchemy as sa
from more_itertools import chunked
from sqlalchemy import Connection

from schemas.errors import CropclaimError
from schemas.tables.governance import audits, bundle_changes, shadow_decisions
from schemas.tables.ledger import decisions, heat_maps, photos
from worker.db.database import Query, Record, insert, records
from worker.inference.cascade import Judgement, judge
from worker.inference.loading import LoadedPhoto
from worker.inference.model import Model, Views
from worker.inference.readout import log_odds
from worker.policy.bundle_roles import SHADOW
from worker.scoring.pools.decoders import DecoderCrash
from worker.scoring.pools.fetching import Address
from worker.scoring.queue.leases import Scope
from worker.scoring.scorer import Scorer
from worker.scoring.stored import judge_stored
from worker.storage.base import Gone

# Each cell costs a pass through the backbones, and a language backbone is slow on a CPU.
GRID, LANGUAGE_GRID = 7, 4
NOT_DRAWN = heat_maps.c.grid.is_(None)
ADDRESS = photos.c["id", "bucket", "key", "version", "size"]
SHADOW_COLUMNS = ("outcome", "route", "p_damaged", "crop", "condition")


def draw_heat_maps(scorer: Scorer, scope: Scope) -> None:
    wanted = sa.select(*ADDRESS, heat_maps.c.bundle).join(heat_maps).where(NOT_DRAWN, scope)
    with scorer.db.read() as connection:
        found = records(connection, wanted.limit(4))
    for photo in found:
        try:
            model = scorer.model(photo.bundle)
            (opened,) = _open(scorer, model, [photo])
            grid = occlusion_map(model, opened.views) if isinstance(opened, LoadedPhoto) and opened.views else []
        except CropclaimError:
            grid = []
        this = (heat_maps.c.photo_id == photo.id, heat_maps.c.bundle == photo.bundle)
        with scorer.db.write() as connection:
            connection.execute(heat_maps.update().where(*this).values(grid=grid))


def occlusion_map(model: Model, views: Views) -> list[list[float]]:
    """How much P(damaged) moves when each part is hidden, from 0 to 1. With no gradients, any runtime will do."""
    pixels, side = views[0], LANGUAGE_GRID if model.manifest.language and not model.runtime.on_gpu else GRID
    cell, hidden = len(pixels) / side, []
    for row, column in np.ndindex(side, side):
        top, left = (max(0, round((start - 0.25) * cell)) for start in (row, column))
        part = (slice(top, round((row + 1.25) * cell)), slice(left, round((column + 1.25) * cell)))
        hidden.append(pixels.copy())
        hidden[-1][part] = np.median(pixels[part], (0, 1))
    # All are scored by whatever scored the whole photo, since other heads have another scale.
    (judged,), outputs = judge(model, [views]), model.run([(view,) for view in (pixels, *hidden)])
    if judged.scored_by is None:
        likenesses = model.likenesses(outputs, [judged.verdict.crop or ""] * len(outputs.features))
        whole, *without = log_odds(np.array([likeness.p_damaged for likeness in likenesses if likeness]))
    else:
        whole, *without = outputs.triage[judged.scored_by].damage.astype(float)
    support = np.maximum(0, np.sign(whole) * (whole - np.array(without))).reshape(side, side)
    grid: list[list[float]] = (support / max(support.max(), 1e-6)).round(2).tolist()
    return grid


def awaiting_shadow(connection: Connection, bundle: str, audits_only: bool) -> list[Query]:
    """Audited photos, on which bundles are compared, and those decided since the trial began."""
    done = sa.exists().where(shadow_decisions.c.photo_id == photos.c.id, shadow_decisions.c.bundle == bundle)
    scored = sa.select(photos.c.id).join(decisions, decisions.c.id == photos.c.decision_id)
    scored = scored.where(decisions.c.p_damaged.is_not(None), decisions.c.bundle != bundle, ~done)
    began = connection.scalar(sa.select(sa.func.max(bundle_changes.c.at)).where(bundle_changes.c.role == SHADOW))
    live = [scored.where(decisions.c.decided_at >= began)] if began and not audits_only else []
    return [scored.where(photos.c.claim_id.in_(sa.select(audits.c.claim_id))), *live]


def score_in_shadow(
    scorer: Scorer, scope: Scope, name: str, should_stop: Callable[[], bool] = lambda: False, audits_only: bool = False
) -> int:
    """Takes photos in random order instead of leasing them: two workers that repeat each other change nothing."""
    with scorer.db.read() as connection:
        queries = awaiting_shadow(connection, name, audits_only)
        ids = {i for query in queries for i in connection.scalars(query.where(scope).limit(20_000))}
    done = 0
    for some in chunked(random.sample(sorted(ids), len(ids)), 32):
        if should_stop():
            break
        model = scorer.model(name)
        with scorer.db.read() as connection:
            found = records(connection, sa.select(*ADDRESS).where(photos.c.id.in_(some)))
        opened = _open(scorer, model, found)
        if outage := next((one for one in opened if not isinstance(one, LoadedPhoto | Gone)), None):
            raise outage
        usable = {
            p.id: one.views for p, one in zip(found, opened, strict=True) if isinstance(one, LoadedPhoto) and one.views
        }
        judged, _ = judge_stored(scorer.db, model, usable)
        rows = [{"bundle": name, "photo_id": p.id} | _shadow_row(judged.get(p.id)) for p in found]
        with scorer.db.write() as connection:
            connection.execute(insert(connection, shadow_decisions).on_conflict_do_nothing(), rows)
        done += len(rows)
    return done


def _shadow_row(judgement: Judgement | None) -> dict[str, object]:
    if not judgement or not judgement.triage:
        return dict.fromkeys(SHADOW_COLUMNS)
    verdict = judgement.verdict
    values = (verdict.outcome, verdict.route, judgement.triage.p_damaged, verdict.crop, verdict.condition)
    return dict(zip(SHADOW_COLUMNS, values, strict=True))


def _open(scorer: Scorer, model: Model, found: Sequence[Record]) -> Sequence[LoadedPhoto | CropclaimError]:
    addresses = [Address(photo.bucket, photo.key, photo.version, photo.size) for photo in found]
    try:
        return scorer.decoders.collect(scorer.decoders.submit(addresses, model.manifest.sizes))
    except DecoderCrash:
        scorer.decoders.restart()
        return [CropclaimError("A decoder crashed.")] * len(found)
