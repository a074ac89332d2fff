"""Kernel ridge regression, which also gives, without fitting again, each group's scores had it been left out."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy.linalg

from training.heads.rows import Rows, rare_kinds_first
from worker.inference.embedding import Space
from worker.inference.kernel_heads import kernel_weights
from worker.inference.knn_gate import Floats
from worker.inference.readout import Array

PENALTIES = (0.03, 0.3, 3.0)
TUNED_SHARES = (0.15, 0.4)
ROWS_TO_CHOOSE_ON = 600
LEAST_USUAL_DISTANCE = 0.02


@dataclass(frozen=True)
class Smoothing:
    penalty: float
    # Each backbone has a regression of its own, and this share of the answer. Fitted together, the tuned one
    # would drown the other, since it has learnt its training photos by heart.
    shares: tuple[float, ...]


class Ridge:
    def __init__(self, kernel: Floats, groups: Array, penalty: float) -> None:
        self.inverse = scipy.linalg.inv(kernel + penalty * np.eye(len(kernel), dtype=np.float32), assume_a="pos")
        order = np.argsort(groups, kind="stable")
        self.groups = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)

    def solve(self, targets: Array) -> tuple[Array, Array]:
        """Each row's weight, and its prediction from the other groups alone."""
        weights, left_out = self.inverse @ targets.astype(np.float32), targets.astype(np.float32)
        for rows in self.groups:
            left_out[rows] -= np.linalg.solve(self.inverse[np.ix_(rows, rows)], weights[rows])
        return weights, left_out


def similarities(space: Space, rows: Rows, bank: Rows) -> list[Floats]:
    return [own @ other.T for own, other in zip(space.split(rows.codes), space.split(bank.codes), strict=True)]


def sharpness_for(space: Space, rows: Rows) -> list[float]:
    """How fast the kernel falls with distance.

    One over the mean distance between two of the rows, so that photos that are all alike are still told apart.
    """
    means = (vectors.mean(0) for vectors in space.split(rows.codes))
    return [1 / max(LEAST_USUAL_DISTANCE, 1 - float(mean @ mean)) for mean in means]


def kernels_among(space: Space, rows: Rows) -> list[Floats]:
    return list(map(kernel_weights, similarities(space, rows, rows), sharpness_for(space, rows)))


def choose_smoothing(space: Space, rows: Rows, seed: int) -> Smoothing:
    """Picks the smoothing that best predicts the crop and condition of groups left out."""
    kinds = list(zip(rows.crop, rows.condition, strict=True))
    rows = rows.take(rare_kinds_first(kinds, ROWS_TO_CHOOSE_ON, seed))
    truth = np.unique(rows.crop + "/" + rows.condition, return_inverse=True)[1]
    targets = np.eye(truth.max() + 1)[truth]
    targets -= targets.mean(0)
    kernels = kernels_among(space, rows)
    predicted = {p: [Ridge(kernel, rows.group, p).solve(targets)[1] for kernel in kernels] for p in PENALTIES}
    shares = [(tuned, 1 - tuned) for tuned in TUNED_SHARES] if space.has_language else [(1.0,)]

    def error(smoothing: Smoothing) -> float:
        return float(np.square(np.average(predicted[smoothing.penalty], 0, smoothing.shares) - targets).sum())

    return min((Smoothing(*choice) for choice in product(PENALTIES, shares)), key=error)
