"""Turns raw logits into calibrated scores: temperatures, energy, hard routing and fusion."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.bundle import Manifest
from schemas.labels import Route
from schemas.scores import Diagnosis, Triage

Array = NDArray[Any]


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


def read_triage(
    manifest: Manifest, damage: Array, stages: Array, crops: Array, distance: Array, novelty: Array
) -> list[Triage]:
    labels = manifest.labels
    crop_names = [*labels.crop_names, None]
    stage_names = [*labels.stages, None]
    p_damaged = sigmoid(damage / manifest.sentinel_temperature)
    p_crop = softmax(crops / manifest.temperatures.router)
    columns = (p_damaged, p_crop.argmax(1), p_crop.max(1), -log_sum_exp(crops), distance, novelty, stages.argmax(1))
    return [
        Triage(p, crop_names[crop], confidence, energy, far, novel, stage_names[stage])
        for p, crop, confidence, energy, far, novel, stage in zip(*(column.tolist() for column in columns), strict=True)
    ]


def read_diagnoses(
    manifest: Manifest, crops: Array, pairs: Array, direct: Array, extent: Array, distance: Array
) -> list[Diagnosis]:
    labels, alpha = manifest.labels, manifest.fusion_alpha
    temperatures = manifest.expert_temperatures or manifest.temperatures
    p_crop, p_direct = softmax(crops / temperatures.router), softmax(direct / temperatures.direct)
    pairs = pairs * np.exp(-temperatures.growth * distance)[:, None]
    diagnoses = []
    for row, routed in enumerate(p_crop.argmax(1)):
        if routed == labels.others:
            diagnoses.append(Diagnosis(None, "", float(p_crop[row, routed]), Route.OTHERS))
            continue
        crop, span = labels.crop_names[routed], labels.spans[routed]
        route, p = Route.ADAPTER, softmax(pairs[row, span] / temperatures.adapters.get(crop, 1))
        if p_crop[row, routed] < manifest.thresholds.router_confidence:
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
