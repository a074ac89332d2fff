"""The rule that gives a photo its one outcome. The first case that fits wins."""

from schemas.bundle import Thresholds
from schemas.labels import HEALTHY, Outcome, Route, is_healthy
from schemas.scores import Diagnosis, Triage, Verdict

UNRECOGNISED = {
    Route.OTHERS: "It does not show a crop, or a kind of view, that the model knows.",
    Route.OOD: "It is unlike the photos that the model learnt from.",
}


def unreadable(reason: str) -> Verdict:
    return Verdict(Outcome.UNREADABLE, reason)


def too_poor(reason: str) -> Verdict:
    return Verdict(Outcome.UNCERTAIN, reason)


def closed_gate(triage: Triage, tau: float, thresholds: Thresholds) -> Route | None:
    """The gate that stops this photo, if one does. Comparisons are written so that NaN closes it."""
    if triage.crop is None:
        return Route.OTHERS
    # Calling a photo healthy is the one answer that nobody may look at again, so it must be more familiar.
    if triage.p_damaged < tau:
        near_enough = triage.knn_distance <= thresholds.knn_healthy and triage.novelty <= thresholds.novelty
    else:
        near_enough = triage.knn_distance <= thresholds.knn_alone
    either_is_ordinary = triage.knn_distance <= thresholds.knn or triage.energy <= thresholds.energy
    return None if near_enough and either_is_ordinary else Route.OOD


def needs_expert(triage: Triage, tau: float, thresholds: Thresholds) -> bool:
    return closed_gate(triage, tau, thresholds) is None and not triage.p_damaged < tau


def decide(triage: Triage, diagnosis: Diagnosis | None, tau: float, thresholds: Thresholds) -> Verdict:
    """The outcome of a photo good enough to judge. `diagnosis` is read only where `needs_expert`."""
    if gate := closed_gate(triage, tau, thresholds):
        return Verdict(Outcome.UNRECOGNISED, UNRECOGNISED[gate], gate)
    if triage.p_damaged < tau:
        reason = "The Sentinel sees no damage."
        return Verdict(Outcome.HEALTHY, reason, None, triage.crop, HEALTHY, 1 - triage.p_damaged, triage.stage)

    assert diagnosis is not None
    if diagnosis.crop is None:
        return Verdict(Outcome.UNRECOGNISED, UNRECOGNISED[Route.OTHERS], Route.OTHERS)
    if is_healthy(diagnosis.condition):
        outcome, reason = Outcome.UNCERTAIN, "The Sentinel could not rule out damage, but the Expert finds none."
    elif not triage.novelty <= thresholds.novelty:
        outcome, reason = Outcome.UNCERTAIN, "The damage may be of a kind that the model has not learnt."
    elif diagnosis.confidence >= thresholds.expert_confidence:
        outcome, reason = Outcome.DAMAGED, f"The Expert sees {diagnosis.condition.replace('_', ' ')}."
    else:
        outcome, reason = Outcome.UNCERTAIN, "The Expert is unsure of the condition."
    return Verdict(
        outcome,
        reason,
        diagnosis.route,
        diagnosis.crop,
        diagnosis.condition,
        diagnosis.confidence,
        triage.stage,
        diagnosis.extent,
    )
