"""One transaction a batch: decisions, expert load and the review queue."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import Flag, Outcome, PhotoState
from schemas.tables.ledger import copies, decisions, expert_load, photos
from worker import clock
from worker.claims.queries import lock_claims
from worker.claims.refresh import refresh_claims
from worker.db.bulk import insert_each, update_each
from worker.db.database import in_values, insert
from worker.db.rows import fetch_all, select_row
from worker.images.exif import Capture
from worker.images.fingerprint import Fingerprint
from worker.inference.cascade import Judgement
from worker.scoring.embeddings import keep_embeddings
from worker.scoring.queue.leases import QueuedPhoto

log = logging.getLogger(__name__)

SCORES = ("p_damaged", "crop_confidence", "energy", "knn_distance", "novelty")


@dataclass(frozen=True, slots=True)
class Scored:
    photo: QueuedPhoto
    judgement: Judgement
    sha256: str | None
    capture: Capture
    decoded_on_gpu: bool = False
    # As the model was told it. None where it was not asked for.
    insured_crop: str | None = None
    greenness: float | None = None


@dataclass
class Results:
    bundle: str
    tau_version_id: int | None
    networks: str = ""
    scored: list[Scored] = field(default_factory=list)
    failed: list[tuple[QueuedPhoto, str]] = field(default_factory=list)
    fingerprints: dict[int, Fingerprint] = field(default_factory=dict)
    copies: Collection[tuple[int, int]] = ()


class HeldPhoto(NamedTuple):
    id: int
    claim_id: int
    leased_by: str | None
    round: int


def commit(connection: Connection, worker: str, results: Results) -> int:
    """Writes the results of the photos that `worker` still holds, and returns how many those are."""
    leased = {photo.id: photo for photo in (*(one.photo for one in results.scored), *(p for p, _ in results.failed))}
    copied = in_values(connection, photos.c.id, {photo_id for pair in results.copies for photo_id in pair})
    involved = in_values(connection, photos.c.id, leased) | (copied & ~photos.c.flags.contains(Flag.REUSED))
    claim_ids = set(connection.scalars(sa.select(photos.c.claim_id).where(involved)))
    lock_claims(connection, claim_ids)
    now_held = select_row(HeldPhoto, photos).where(involved).order_by(photos.c.id)
    current = fetch_all(connection, HeldPhoto, now_held.with_for_update(key_share=True))
    held = {p.id for p in current if p.id in leased and (p.leased_by, p.round) == (worker, leased[p.id].round)}

    ended = {"leased_by": None, "next_attempt_at": None}
    failures = [{"id": p.id, "state": PhotoState.FAILED.value, "error": why} | ended for p, why in results.failed]
    update_each(connection, photos, [row for row in failures if row["id"] in held])
    if scored := [one for one in results.scored if one.photo.id in held]:
        rows = [_decision(one, results) for one in scored]
        made = insert_each(connection, decisions, rows, returning=("photo_id", "id"))
        decision_of = dict(made)
        done = ended | {"state": PhotoState.DECIDED.value, "error": None}
        updates = [
            done
            | _capture(one)
            | {"greenness": one.greenness}
            | {"id": one.photo.id, "sha256": one.sha256 or one.photo.sha256, "decision_id": decision_of[one.photo.id]}
            for one in scored
        ]
        update_each(connection, photos, updates)
        vectors = {one.photo.id: one.judgement.embedding for one in scored if one.judgement.embedding}
        keep_embeddings(connection, results.networks, vectors)
        claim_of = {photo.id: photo.claim_id for photo in current}
        for one in scored:
            ids = {"photo_id": one.photo.id, "claim_id": claim_of[one.photo.id]}
            log.debug("Photo is %s", one.judgement.verdict.outcome, extra=ids)
    if both_ways := sorted({*results.copies, *((other, one) for one, other in results.copies)}):
        pairs = [{"photo_id": one, "other_id": other} for one, other in both_ways]
        insert_each(connection, copies, pairs, skip_known=True)
    refresh_claims(connection, claim_ids | {photo.claim_id for photo in current})
    # Last, because every worker wants these same few rows.
    _count_load(connection, results.bundle, scored)
    return len(held)


def _capture(scored: Scored) -> dict[str, Any]:
    return {name: getattr(scored.capture, name) for name in ("taken_at", "latitude", "longitude", "device")}


def _decision(scored: Scored, results: Results) -> dict[str, Any]:
    judgement = scored.judgement
    verdict, triage = judgement.verdict, judgement.triage
    return {
        "photo_id": scored.photo.id,
        "round": scored.photo.round,
        "decided_at": clock.now(),
        "sha256": scored.sha256,
        "bundle": results.bundle,
        "runtime": judgement.runtime + ("+nvjpeg" if scored.decoded_on_gpu else ""),
        "tau_version_id": results.tau_version_id,
        "tau": judgement.tau,
        "outcome": verdict.outcome.value,
        "route": verdict.route and verdict.route.value,
        **{name: getattr(verdict, name) for name in ("reason", "crop", "condition", "confidence", "stage", "extent")},
        **{name: getattr(triage, name, None) for name in SCORES},
        "conditions": judgement.conditions,
        "embedding": judgement.signature,
        "view": judgement.view and judgement.view.value,
        "insured_crop": scored.insured_crop,
    }


def _count_load(connection: Connection, bundle: str, scored: Sequence[Scored]) -> None:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for one in scored:
        verdict, routed = one.judgement.verdict, one.judgement.diagnosis is not None
        counts[verdict.crop or ""].update({"seen": 1, "routed": int(routed), verdict.outcome.value: 1})
    if not counts:
        return
    totals = ["seen", "routed", *(outcome.value for outcome in Outcome)]
    hour = {"period": clock.now().replace(minute=0, second=0, microsecond=0), "bundle": bundle}
    new = insert(connection, expert_load)
    added = {name: expert_load.c[name] + new.excluded[name] for name in totals}
    rows = [hour | {"crop": crop} | {name: counts[crop][name] for name in totals} for crop in sorted(counts)]
    connection.execute(new.on_conflict_do_update(index_elements=["period", "crop", "bundle"], set_=added), rows)
