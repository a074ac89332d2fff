"""The statistics behind a certificate. docs/tau.md states what they promise.

Clearing uses the order-statistic rule of Tong, Feng and Li, "Neyman-Pearson classification algorithms and NP
receiver operating characteristics" (2018).
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtr, betaincinv

FAST_TRACK_TRIES = 4
# The test for a broken certificate is tuned to errors this many times as frequent as promised.
BROKEN_BY = 4


class Certified(NamedTuple):
    tau: float
    recall_bound: float


def least_trials(floor: float, risk: float) -> int:
    """How many successes in a row show that the success rate is at least `floor`."""
    return math.ceil(math.log(risk) / math.log(floor))


def certify(
    damaged: Sequence[float], floor: float, confidence: float, unfinished: Sequence[float] = ()
) -> Certified | None:
    """The highest tau whose recall is at least `floor` with this confidence. Claims at or above it are routed.

    An unfinished audit is given whichever label is worse for the tau being tried: a miss below it, nothing above.
    """
    candidates = np.sort([*damaged, *unfinished])
    misses = np.searchsorted(candidates, candidates)
    trials = len(damaged) + np.searchsorted(np.sort(unfinished), candidates)
    holds = bdtr(misses, trials, 1 - floor) <= 1 - confidence
    last = int(np.logical_and.accumulate(holds).sum()) - 1
    if last < 0:
        return None
    bound = betaincinv(trials[last] - misses[last], misses[last] + 1, 1 - confidence)
    return Certified(float(candidates[last]), float(bound))


def certify_precision(
    scores: Sequence[float], right: Sequence[bool], precision: float, confidence: float
) -> float | None:
    """The lowest threshold above which a score is right with this precision.

    Only a few thresholds, fixed in advance by rank, are tried, and they share the risk. That keeps the search honest.
    """
    risk = (1 - confidence) / FAST_TRACK_TRIES
    values, wrong = np.array(scores), ~np.array(right, bool)
    descending, lowest = np.sort(values)[::-1], None
    for rank in least_trials(precision, risk) * 2 ** np.arange(FAST_TRACK_TRIES):
        if rank < len(values):
            above = values > descending[rank]
            if above.any() and bdtr(wrong[above].sum(), above.sum(), 1 - precision) <= risk:
                lowest = float(descending[rank])
    return lowest


def contradicted_at(errors: Iterable[bool], allowed: float, risk: float) -> int | None:
    """The position at which a run of trials disproves an error rate of at most `allowed`, if it ever does.

    This is a bet against the promise. While the promise holds, the chance that the stake ever grows 1/risk-fold is
    at most `risk` (Ville's inequality), however often it is looked at.
    """
    feared = min(BROKEN_BY * allowed, (1 + allowed) / 2)
    on_error, on_success = math.log(feared / allowed), math.log((1 - feared) / (1 - allowed))
    stake = 0.0
    for position, error in enumerate(errors):
        stake += on_error if error else on_success
        if stake >= -math.log(risk):
            return position
    return None


def damaged_among_cleared(scores: ArrayLike, damaged: ArrayLike, tau: float) -> float:
    """Estimates the damaged share of the claims that `tau` clears.

    Counts the damaged claim that set tau as cleared too: without it the estimate would be zero for small samples.
    """
    cleared = np.array(scores) < tau
    return float((np.array(damaged, bool)[cleared].sum() + 1) / (cleared.sum() + 1))
