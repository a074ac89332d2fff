"""The rule that gives a photo its one outcome. The first case that fits wins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from schemas.bundle import Heads, Thresholds
from schemas.labels import HEALTHY, Outcome, Route, View, is_healthy
from schemas.scores import Diagnosis, Triage, Verdict, ZeroShotScores

UNRECOGNISED = {
    Route.OTHERS: "It does not show a crop, or a kind of view, that the model knows.",
    Route.OOD: "It is unlike the photos that the model learnt from.",
}
# A router must be this sure to answer where the descriptions see a crop that it has never met.
SURE_OF_CROP = 0.9
UNTAUGHT = "The model has seen no labelled photo like it."


@dataclass(frozen=True)
class Opinion:
    """What one set of heads makes of a photo."""

    heads: Heads
    tau: float
    triage: Triage
    diagnosis: Diagnosis | None

    @cached_property
    def verdict(self) -> Verdict:
        return decide(self.triage, self.diagnosis, self.tau, self.heads.thresholds)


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


class Conclusion(NamedTuple):
    verdict: Verdict
    # The one that answered, or came nearest to it.
    opinion: Opinion
    # That opinion's scores, with the descriptions' P(damaged) where the verdict rests on them.
    triage: Triage


def conclude(opinions: Sequence[Opinion], zero_shot: ZeroShotScores | None) -> Conclusion:
    """Chooses among the opinions of each set of heads.

    The first heads that know photos like this one answer. Where none do, descriptions rank it for a person.
    """
    recognising = [opinion for opinion in opinions if opinion.verdict.outcome != Outcome.UNRECOGNISED]
    for opinion in recognising:
        if opinion.triage.novelty <= opinion.heads.thresholds.novelty and not is_doubted(opinion, zero_shot):
            return Conclusion(opinion.verdict, opinion, opinion.triage)
    nearest = next(iter([*recognising, *(opinion for opinion in opinions if opinion.triage.crop)]), opinions[-1])
    if zero_shot is None:
        return Conclusion(nearest.verdict, nearest, nearest.triage)
    return Conclusion(described(zero_shot), nearest, replace(nearest.triage, p_damaged=zero_shot.p_damaged))


def is_doubted(opinion: Opinion, zero_shot: ZeroShotScores | None) -> bool:
    """Whether the descriptions overrule an opinion.

    Heads give every photo one of their own conditions. Descriptions can object to the view, crop or cause.
    """
    doubts, verdict = opinion.heads.doubts, opinion.verdict
    if not doubts or not zero_shot:
        return False
    doubt = doubts[verdict.crop or ""][verdict.condition or ""]
    may_be_another_crop = zero_shot.crop not in doubts and opinion.triage.crop_confidence < SURE_OF_CROP
    return zero_shot.view == View.PLOT or may_be_another_crop or not rival_lead(zero_shot, doubt.cause) <= doubt.limit


def rival_lead(zero_shot: ZeroShotScores, cause: str) -> float:
    """By how much the descriptions favour something other than `cause`."""
    return max(logit for name, logit in zero_shot.causes.items() if name != cause) - zero_shot.causes[cause]


def described(zero_shot: ZeroShotScores) -> Verdict:
    """The verdict from descriptions alone.

    Descriptions are good enough to rank photos, and not to call one healthy or to name its cause as found.
    """
    if zero_shot.crop is None:
        return Verdict(Outcome.UNRECOGNISED, UNRECOGNISED[Route.OTHERS], Route.OTHERS)
    if zero_shot.p_damaged < 0.5:
        reason = f"{UNTAUGHT} Its score is low, which does not rule out damage."
        return Verdict(Outcome.UNCERTAIN, reason, Route.DESCRIBED, zero_shot.crop)
    cause = max((name for name in zero_shot.causes if name != HEALTHY), key=zero_shot.causes.__getitem__)
    return Verdict(Outcome.UNCERTAIN, f"{UNTAUGHT} It may show damage.", Route.DESCRIBED, zero_shot.crop, cause)
