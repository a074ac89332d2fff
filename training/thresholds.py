"""Temperatures and thresholds from the scores of photos that were not fitted on. Needs no torch."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar

from worker.inference.readout import Array, log_sum_exp

REC_DAMAGED_TARGET, REC_HEALTHY_ENOUGH = 0.99, 0.97
LOW_TAU, HIGHEST_TAU = 0.1, 0.5


def total_loss(logits: ArrayLike, target: ArrayLike) -> float:
    """Cross-entropy, summed over the rows whose target is not negative."""
    scores, classes = np.asarray(logits), np.asarray(target)
    known = np.flatnonzero(classes >= 0)
    return float((log_sum_exp(scores[known]) - scores[known, classes[known]]).sum())


def fit_temperature(logits: ArrayLike, target: ArrayLike) -> float:
    def cost(log_temperature: float) -> float:
        # The prior stops a branch that made no mistake on a few photos from claiming certainty.
        return total_loss(np.asarray(logits) / np.exp(log_temperature), target) + log_temperature**2

    return float(np.exp(minimize_scalar(cost, bounds=(np.log(0.2), np.log(10)), method="bounded").x))


def fit_damage_temperature(logit: Array, damaged: ArrayLike) -> float:
    return fit_temperature(np.stack([np.zeros_like(logit), logit], 1), damaged)


def own_tau(damaged: Array, healthy: Array) -> float:
    """The bundle's own tau. It is empirical and has no guarantee, so it judges photos and never clears a claim."""
    for_recall = float(np.quantile(damaged, 1 - REC_DAMAGED_TARGET, method="lower"))
    # Any slack goes to damage that validation never showed: tau is no higher than healthy photos need.
    for_load = max(LOW_TAU, float(np.quantile(healthy, REC_HEALTHY_ENOUGH, method="higher")) + 1e-3)
    return min(HIGHEST_TAU, for_recall, for_load)


def letting_through(values: Array, share: float) -> float:
    # This rank lets `share` of new photos through on average, however few were used to find it.
    return float(np.quantile(values, share, method="weibull"))
