"""The cascade: triage and gates for every photo, the Expert for those routed to it, descriptions for the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from schemas.labels import Route, View
from schemas.scores import Diagnosis, Triage, Verdict, ZeroShotScores
from worker.inference.model import Model, Outputs, Views, signatures
from worker.inference.outcome import Opinion, closed_gate, conclude, needs_expert
from worker.inference.readout import read_diagnoses, read_triage, softmax

# Twice the usual share by which bfloat16 moves a score.
ROUNDING = 0.05
# Given a crop and the heads' own tau, the tau that applies.
TauFor = Callable[[str | None, float], float]


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: Verdict
    tau: float
    runtime: str
    triage: Triage | None = None
    diagnosis: Diagnosis | None = None
    conditions: dict[str, float] | None = None
    view: View | None = None
    signature: bytes | None = None
    embedding: bytes | None = None
    # The place in the cascade of the heads that gave the score. None where the descriptions did.
    scored_by: int | None = None


def own_tau(_: str | None, tau: float) -> float:
    return tau


def judge(
    model: Model,
    photos: Sequence[Views],
    tau_for: TauFor = own_tau,
    insured: Sequence[str] = (),
    kept: Sequence[bytes | None] = (),
) -> list[Judgement]:
    """Gives each usable photo its outcome.

    `insured` holds each photo's insured crop, or "". `kept` holds its embedding, where one was kept.
    """
    if not photos:
        return []
    insured = insured if insured and model.manifest.language else [""] * len(photos)
    judged, opinions = _cascade(model, photos, tau_for, insured, kept)
    if model.runtime.is_coarse and (close := [row for row, own in enumerate(opinions) if any(map(_is_close, own))]):
        again, _ = _cascade(model.in_float32, [photos[row] for row in close], tau_for, [insured[row] for row in close])
        for row, judgement in zip(close, again, strict=True):
            judged[row] = judgement
    return judged


def _is_close(opinion: Opinion) -> bool:
    """Whether half precision's rounding may have decided the outcome."""
    triage, diagnosis, tau, thresholds = opinion.triage, opinion.diagnosis, opinion.tau, opinion.heads.thresholds
    router_is_torn = triage.crop_confidence < 0.5 + ROUNDING

    def outcome_if_moved(way: int) -> tuple[object, ...]:
        moved = replace(
            triage,
            crop="any" if router_is_torn else triage.crop,
            p_damaged=triage.p_damaged * (1 - way * ROUNDING * 2),
            knn_distance=triage.knn_distance * (1 + way * ROUNDING),
            novelty=triage.novelty * (1 + way * ROUNDING),
            energy=triage.energy + way * ROUNDING * 2,
        )
        if closed_gate(moved, tau, thresholds):
            return ()
        return moved.p_damaged < tau, moved.novelty <= thresholds.novelty, router_is_torn and way

    near_unsure = diagnosis is not None and abs(diagnosis.confidence - thresholds.expert_confidence) < ROUNDING
    return near_unsure or outcome_if_moved(1) != outcome_if_moved(-1)


def _cascade(
    model: Model, photos: Sequence[Views], tau_for: TauFor, insured: Sequence[str], kept: Sequence[bytes | None] = ()
) -> tuple[list[Judgement], list[Sequence[Opinion]]]:
    outputs = model.run(photos, kept)
    by_heads = (_opinions(model, photos, outputs, place, tau_for, insured) for place in range(len(outputs.triage)))
    opinions: list[Sequence[Opinion]] = list(zip(*by_heads, strict=True))
    columns = (opinions, model.zero_shot_scores(outputs, insured), signatures(outputs.features), outputs.embeddings)
    judged = [
        replace(_judgement(own, zero_shot, model.runtime.name), signature=signature, embedding=row.tobytes())
        for own, zero_shot, signature, row in zip(*columns, strict=True)
    ]
    return judged, opinions


def _opinions(
    model: Model, photos: Sequence[Views], outputs: Outputs, place: int, tau_for: TauFor, insured: Sequence[str]
) -> list[Opinion]:
    heads, logits = model.manifest.cascade[place], outputs.triage[place]
    triages = read_triage(heads, logits, insured)
    taus = [tau_for(triage.crop, heads.tau) for triage in triages]
    diagnoses = {}
    if routed := [row for row, triage in enumerate(triages) if needs_expert(triage, taus[row], heads.thresholds)]:
        expert = model.expert_logits(photos, outputs, place, routed)
        found = read_diagnoses(heads, expert, logits.distance[routed], [insured[row] for row in routed])
        diagnoses = dict(zip(routed, found, strict=True))
    return [Opinion(heads, taus[row], triage, diagnoses.get(row)) for row, triage in enumerate(triages)]


def _judgement(opinions: Sequence[Opinion], zero_shot: ZeroShotScores | None, runtime: str) -> Judgement:
    verdict, opinion, triage = conclude(opinions, zero_shot)
    view = zero_shot.view if zero_shot and verdict.crop else None
    if zero_shot and verdict.route == Route.DESCRIBED:
        chances = dict(
            zip(zero_shot.causes, softmax(np.array([*zero_shot.causes.values()])).round(4).tolist(), strict=True)
        )
        return Judgement(verdict, opinion.tau, runtime, triage, None, chances, view)
    conditions = opinion.diagnosis.conditions if opinion.diagnosis else None
    return Judgement(
        verdict, opinion.tau, runtime, triage, opinion.diagnosis, conditions, view, scored_by=opinions.index(opinion)
    )
