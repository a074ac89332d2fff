"""Makes a claim's decisions again from the stored photos, with the bundle and tau that each recorded."""

import posixpath
from functools import cache
from typing import Any

from schemas.settings import Settings
from schemas.tables.ledger import decisions, photos
from worker.db.database import Database
from worker.db.photo_queries import DecidedPhoto, select_decided_photos
from worker.db.rows import fetch_all
from worker.inference.cascade import judge
from worker.inference.loading import load_photo
from worker.inference.model import Model
from worker.policy import registry
from worker.storage.photos import stored_bytes

# Runtimes round differently.
SCORE_TOLERANCE = 0.05


def replay_claim(db: Database, settings: Settings, claim_id: int) -> list[dict[str, Any]]:
    query = select_decided_photos(every_decision=True)
    with db.read() as connection:
        made = fetch_all(connection, DecidedPhoto, query.where(photos.c.claim_id == claim_id).order_by(decisions.c.id))
    model_named = cache(lambda name: Model(registry.fetch(db, settings, name), settings))
    results = []
    for decision in made:
        same, result = _replay(stored_bytes(db, settings, decision.id), model_named(decision.bundle), decision)
        results.append(
            {
                "photo": posixpath.basename(decision.key),
                "decision": decision.decision_id,
                "same": same,
                "result": result,
            }
        )
    return results


def _replay(data: bytes | None, model: Model, decision: DecidedPhoto) -> tuple[bool | None, str]:
    if data is None:
        return None, "the file that was scored is no longer stored."
    loaded = load_photo(data, model.manifest.sizes)
    verdict, score = loaded.verdict, None
    if verdict is None:
        (judgement,) = judge(model, [loaded.views], lambda *_: decision.tau, [decision.insured_crop or ""])
        verdict, score = judgement.verdict, judgement.triage and judgement.triage.p_damaged
    alike = (verdict.outcome, verdict.crop, verdict.condition) == (decision.outcome, decision.crop, decision.condition)
    same = alike and abs((score or 0) - (decision.p_damaged or 0)) <= SCORE_TOLERANCE
    scored = "" if score is None else f", P(damaged) {score:.3f}"
    return same, f"{'the same' if same else 'DIFFERENT'}: {verdict.outcome}{scored}, by {model.runtime.name}."
