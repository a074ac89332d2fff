"""Fits kernel heads to labelled embeddings, and calibrates them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from schemas.bundle import NEVER, Heads, Kernel, Labels, Temperatures, Thresholds
from training.heads.ridge import Ridge, Smoothing, sharpness_for, similarities
from training.heads.rows import Rows
from training.thresholds import fit_damage_temperature, fit_temperature, letting_through, own_tau
from worker.inference.embedding import Space
from worker.inference.kernel_heads import KernelWeights, gate_similarity, kernel_weights, predict, to_logits, to_tensors
from worker.inference.knn_gate import Floats, distance_and_novelty, mean_distance, nearest_of
from worker.inference.readout import Array, ExpertLogits, TriageLogits, sigmoid

NEIGHBOURS = 3
# Targets are this far apart, which makes outputs roughly logits. Temperatures do the rest.
GAP = 10
# Shares of photos like the labelled ones that each gate lets through.
DISTANCE_SHARE, NOVELTY_SHARE = 0.995, 0.98
# Photos of one plot score alike, so a few plots say nothing of how low the next damaged one may score.
DAMAGED_GROUPS_FOR_TAU = 8


@dataclass(frozen=True)
class Fitted:
    heads: Heads
    rows: Rows
    weights: KernelWeights
    # The photos that the heads were calibrated on, and the scores that they got unseen.
    checked: Rows
    triage: TriageLogits
    expert: ExpertLogits

    def tensors(self, prefix: str) -> dict[str, Any]:
        return to_tensors(prefix, self.rows.to_bank()[0], self.weights)


def fit_heads(space: Space, rows: Rows, labels: Labels, smoothing: Smoothing, held_out: Rows | None = None) -> Fitted:
    """Fits and calibrates kernel heads.

    Without `held_out` photos it calibrates on its own, leaving out one group at a time: none is spent on that.
    """
    familiar = np.flatnonzero(np.isin(rows.crop, labels.crop_names) & ~rows.rehearsed)
    sharpness, in_values = sharpness_for(space, rows.take(familiar)), similarities(space, rows, rows)
    around, nearest = nearest_in_other_groups(
        [one[np.ix_(familiar, familiar)] for one in in_values], rows.group[familiar]
    )
    kernels = list(map(kernel_weights, in_values, sharpness))
    fits = (_regress(kernels, rows.group, known, targets, smoothing) for known, targets in _targets(rows, labels))
    weights, bias, left_out = (np.concatenate(parts, -1) for parts in zip(*fits, strict=True))
    fitted = KernelWeights(weights, bias, familiar, mean_distance(around))

    if held_out:
        checked = held_out
        logits = predict(labels, fitted, similarities(space, held_out, rows), sharpness, NEIGHBOURS)
    else:
        checked = rows.take(familiar)
        logits = to_logits(
            labels, left_out[familiar], *distance_and_novelty(around, fitted.spread[nearest], NEIGHBOURS)
        )
    kernel = Kernel(sharpness=sharpness, kinds=rows.to_bank()[1])
    return Fitted(_calibrate(labels, kernel, checked, *logits), rows, fitted, checked, *logits)


def nearest_in_other_groups(in_values: list[Floats], groups: Array) -> tuple[Floats, Array]:
    """Finds each photo's nearest neighbours outside its own group.

    A plot's own photos are so alike that they would make every new plot look strange.
    """
    return nearest_of(np.where(groups[:, None] == groups, np.float32(-1), gate_similarity(in_values)))


def _targets(rows: Rows, labels: Labels) -> Iterator[tuple[Array, Array]]:
    """For each head, in the order of `to_logits`: the rows that carry its label, and every row's targets."""
    no_crop, labelled = (rows.crop == "") & (rows.condition == ""), rows.condition != ""
    # A photo of no crop is taught as "not healthy", so the Sentinel too fails towards review.
    yield labelled | (no_crop & ~rows.rehearsed), GAP * (0.5 - rows.healthy)[:, None]
    yield ~np.isnan(rows.extent) & labels.extent, rows.extent[:, None] / 100
    yield np.isin(rows.stage, labels.stages), _one_hot(rows.stage, labels.stages or [""])
    yield (rows.crop != "") | no_crop, GAP * np.eye(labels.others + 1)[_crop_numbers(rows, labels)]
    for crop, conditions in labels.crops.items():
        yield (rows.crop == crop) & labelled, _one_hot(rows.condition, conditions)


def _one_hot(labels: Array, classes: list[str]) -> Array:
    targets: Array = GAP * (labels[:, None] == np.array(classes, object))
    return targets


def _numbers(labels: Array, classes: list[str], otherwise: int = -1) -> Array:
    numbers = {name: number for number, name in enumerate(classes)}
    return np.array([numbers.get(label, otherwise) for label in labels], np.int64)


def _crop_numbers(rows: Rows, labels: Labels) -> Array:
    return _numbers(rows.crop, labels.crop_names, labels.others)


def _regress(
    kernels: list[Floats], groups: Array, known: Array, targets: Array, smoothing: Smoothing
) -> tuple[Floats, Floats, Floats]:
    """The weights by backbone, the bias, and each row's prediction with its group left out."""
    weights = np.zeros((len(kernels), *targets.shape), np.float32)
    bias = (targets[known].mean(0) if known.any() else np.zeros(targets.shape[1])).astype(np.float32)
    predicted = np.tile(bias, (len(targets), 1))
    for backbone, (kernel, share) in enumerate(zip(kernels, smoothing.shares, strict=True)):
        if share and known.any():
            ridge = Ridge(kernel[np.ix_(known, known)], groups[known], smoothing.penalty)
            weights[backbone, known], left_out = ridge.solve(share * (targets[known] - bias))
            predicted[known] += left_out
            predicted[~known] += kernel[~known] @ weights[backbone]
    return weights, bias, predicted


def _calibrate(labels: Labels, kernel: Kernel, rows: Rows, triage: TriageLogits, expert: ExpertLogits) -> Heads:
    covered = np.isin(rows.crop, labels.crop_names)
    damaged, healthy = rows.damaged & covered, rows.healthy & covered
    temperature = fit_damage_temperature(triage.damage[damaged | healthy], damaged[damaged | healthy].astype(int))
    p_damaged = sigmoid(triage.damage / temperature)
    adapters = {
        crop: fit_temperature(expert.pairs[:, span], np.where(rows.crop == crop, _numbers(rows.condition, names), -1))
        for (crop, names), span in zip(labels.crops.items(), labels.spans, strict=True)
    }
    distance, novelty = distance_limit(triage.distance[covered]), triage.novelty[covered]
    has_seen_enough_damage = len(set(rows.group[damaged])) >= DAMAGED_GROUPS_FOR_TAU
    return Heads(
        labels=labels,
        kernel=kernel,
        neighbours=NEIGHBOURS,
        sentinel_temperature=temperature,
        temperatures=Temperatures(router=fit_temperature(triage.crops, _crop_numbers(rows, labels)), adapters=adapters),
        # These heads' outputs fade with distance, so energy would only repeat what the other gates say.
        thresholds=Thresholds(
            knn_alone=distance,
            knn_healthy=distance,
            knn=distance,
            energy=NEVER,
            novelty=_gate_limit(novelty, NOVELTY_SHARE),
        ),
        tau=own_tau(p_damaged[damaged], p_damaged[healthy]) if has_seen_enough_damage else 0,
    )


def distance_limit(distances: Array) -> float:
    return _gate_limit(distances, DISTANCE_SHARE)


def _gate_limit(values: Array, share: float) -> float:
    """A gate's threshold.

    A few photos cannot show how far the ordinary ones reach, so the limit gets a margin that shrinks with more.
    """
    return letting_through(values, share) * (1 + 1 / math.sqrt(len(values)))
