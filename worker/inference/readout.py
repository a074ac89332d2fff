"""Turns raw logits into calibrated scores: temperatures, energy, hard routing and fusion."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from schemas.bundle import Heads, Labels
from schemas.crops import crop_name
from schemas.labels import Route
from schemas.scores import Diagnosis, Triage

Array = NDArray[Any]
# Log-odds that a photo shows the crop that was insured and not any one other. Few claims are of the wrong crop.
INSURED_CROP_ODDS = 7.0


class TriageLogits(NamedTuple):
    damage: Array
    stages: Array
    crops: Array  # Others last.
    distance: Array
    novelty: Array


class ExpertLogits(NamedTuple):
    crops: Array
    pairs: Array
    direct: Array
    extent: Array


# Not scipy.special: importing it takes longer than scoring ten photos.
def log_sum_exp(logits: Array) -> Array:
    total: Array = np.logaddexp.reduce(logits.astype(np.float64), axis=-1)
    return total


def softmax(logits: Array) -> Array:
    probabilities: Array = np.exp(logits - log_sum_exp(logits)[..., None])
    return probabilities


def sigmoid(logits: Array) -> Array:
    probabilities: Array = np.exp(-np.logaddexp(0, -logits.astype(np.float64)))
    return probabilities


def log_odds(probabilities: Array) -> Array:
    clipped = np.clip(probabilities, 1e-7, 1 - 1e-7)
    odds: Array = np.log(clipped / (1 - clipped))
    return odds


def soften_with_distance(logits: Array, distance: Array, growth: float) -> Array:
    """Multiplies each photo's temperature by exp(growth * distance). Adapters are oversure on far photos."""
    softened: Array = logits * np.exp(-growth * distance)[:, None]
    return softened


def crop_chances(labels: Labels, logits: Array, insured: Sequence[str]) -> Array:
    """Each crop's probability, given the insured crop. That settles a doubt between crops, and never overrules Others.

    Heads that have never seen the insured crop cannot tell it from those that they know, so to them it is Others.
    """
    logits, numbers = logits.copy(), {crop_name(crop): number for number, crop in enumerate(labels.crops)}
    for row, crop in enumerate(insured):
        if crop and crop_name(crop) not in numbers:
            logits[row, : labels.others] = -np.inf
        elif crop and logits[row].argmax() != labels.others:
            logits[row, numbers[crop_name(crop)]] += INSURED_CROP_ODDS
    return softmax(logits)


def read_triage(heads: Heads, logits: TriageLogits, insured: Sequence[str] = ()) -> list[Triage]:
    labels, (damage, stages, crops, distance, novelty) = heads.labels, logits
    crop_names = [*labels.crop_names, None]
    stage_names = [*labels.stages, None]
    p_damaged = sigmoid(damage / heads.sentinel_temperature)
    p_crop = crop_chances(labels, crops / heads.temperatures.router, insured)
    columns = (p_damaged, p_crop.argmax(1), p_crop.max(1), -log_sum_exp(crops), distance, novelty, stages.argmax(1))
    return [
        Triage(p, crop_names[crop], confidence, energy, far, novel, stage_names[stage])
        for p, crop, confidence, energy, far, novel, stage in zip(*(column.tolist() for column in columns), strict=True)
    ]


def read_diagnoses(heads: Heads, logits: ExpertLogits, distance: Array, insured: Sequence[str] = ()) -> list[Diagnosis]:
    labels, alpha, (crops, pairs, direct, extent) = heads.labels, heads.fusion_alpha, logits
    temperatures = heads.expert_temperatures or heads.temperatures
    p_crop, p_direct = crop_chances(labels, crops / temperatures.router, insured), softmax(direct / temperatures.direct)
    pairs = soften_with_distance(pairs, distance, temperatures.growth)
    diagnoses = []
    for row, routed in enumerate(p_crop.argmax(1)):
        if routed == labels.others:
            diagnoses.append(Diagnosis(None, "", float(p_crop[row, routed]), Route.OTHERS))
            continue
        crop, span = labels.crop_names[routed], labels.spans[routed]
        route, p = Route.ADAPTER, softmax(pairs[row, span] / temperatures.adapters.get(crop, 1))
        if p_crop[row, routed] < heads.thresholds.router_confidence:
            fused = sigmoid(alpha * log_odds(p) + (1 - alpha) * log_odds(p_direct[row, span]))
            route, p = Route.FUSION, fused / fused.sum()
        diagnoses.append(
            Diagnosis(
                crop,
                labels.crops[crop][p.argmax()],
                # The answer is right only if the crop is right too.
                float(p.max() * p_crop[row, routed]),
                route,
                10 * round(10 * float(sigmoid(extent[row]))) if labels.extent else None,
                dict(zip(labels.crops[crop], p.round(4).tolist(), strict=True)),
            )
        )
    return diagnoses
