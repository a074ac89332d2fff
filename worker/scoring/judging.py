"""The cascade: triage and gates for every photo, the Expert for those routed to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from schemas.bundle import Thresholds
from schemas.scores import Diagnosis, Triage, Verdict
from worker.models.model import Model, Views
from worker.scoring.outcome import closed_gate, decide, needs_expert

# Twice the usual share by which bfloat16 moves a score.
ROUNDING = 0.05


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: Verdict
    tau: float
    triage: Triage | None = None
    diagnosis: Diagnosis | None = None
    embedding: bytes | None = None
    runtime: str | None = None


def judge(
    model: Model, photos: Sequence[Views], tau_for: Callable[[str | None], float] | None = None
) -> list[Judgement]:
    """`tau_for` gives the tau of a crop. Without it the bundle's own applies."""
    judged = _cascade(model, photos, tau_for)
    if model.runtime.is_coarse:
        close = [row for row, one in enumerate(judged) if _is_close_call(one, model.manifest.thresholds)]
        again = _cascade(model.in_float32, [photos[row] for row in close], tau_for) if close else []
        for row, judgement in zip(close, again, strict=True):
            judged[row] = judgement
    return judged


def _is_close_call(judged: Judgement, thresholds: Thresholds) -> bool:
    """Whether bfloat16's rounding may have decided the outcome."""
    triage, diagnosis, tau = judged.triage, judged.diagnosis, judged.tau
    assert triage is not None

    def standing(way: int) -> tuple[object, ...]:
        moved = replace(
            triage,
            p_damaged=triage.p_damaged * (1 - way * ROUNDING * 2),
            knn_distance=triage.knn_distance * (1 + way * ROUNDING),
            novelty=triage.novelty * (1 + way * ROUNDING),
            energy=triage.energy + way * ROUNDING * 2,
        )
        gate = closed_gate(moved, tau, thresholds)
        return (gate,) if gate else (moved.p_damaged < tau, moved.novelty <= thresholds.novelty)

    near_unsure = diagnosis is not None and abs(diagnosis.confidence - thresholds.expert_confidence) < ROUNDING
    return near_unsure or triage.crop_confidence < 0.5 + ROUNDING or standing(1) != standing(-1)


def _cascade(model: Model, photos: Sequence[Views], tau_for: Callable[[str | None], float] | None) -> list[Judgement]:
    thresholds, name = model.manifest.thresholds, model.runtime.name
    triages, features = model.triage(photos)
    taus = [tau_for(triage.crop) if tau_for else model.manifest.tau for triage in triages]
    routed = [row for row, triage in enumerate(triages) if needs_expert(triage, taus[row], thresholds)]
    found = model.diagnose([photos[row] for row in routed], features[routed], [triages[row] for row in routed])
    diagnoses = dict(zip(routed, found, strict=True))
    return [
        Judgement(decide(triage, diagnoses.get(row), tau, thresholds), tau, triage, diagnoses.get(row), embedding, name)
        for row, (triage, tau, embedding) in enumerate(zip(triages, taus, model.embeddings(features), strict=True))
    ]
