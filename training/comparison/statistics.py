"""Figures of one trial, their intervals over seeds, and tests between systems."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats
from sklearn.metrics import accuracy_score, balanced_accuracy_score, confusion_matrix, f1_score, log_loss
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from schemas.bundle import Labels
from training.comparison.systems import Trial
from training.evaluation.metrics import ece
from training.evaluation.observing import OTHERS
from worker.inference.readout import Array

EXACT_BELOW = 25
WEAKEST_SHOWN = 3


def figures_of(trial: Trial, truth: Array, labels: Labels) -> dict[str, float | None]:
    crops, conditions = (np.array([*column, OTHERS]) for column in zip(*labels.pairs, strict=True))
    guesses, is_others = trial.guesses, truth == len(labels.pairs)
    right = guesses == truth
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        figures: dict[str, float | None] = {
            "accuracy": accuracy_score(truth, guesses),
            "balanced_accuracy": balanced_accuracy_score(truth, guesses),
            "dacc": right[~is_others].mean() if (~is_others).any() else None,
            "oacc": right[is_others].mean() if is_others.any() else None,
        }
        for level, names in (("crop", crops), ("condition", conditions), ("pair", np.arange(len(crops)))):
            for average in ("macro", "weighted"):
                present = np.unique(names[truth])
                figures[f"{level}_{average}_f1"] = f1_score(
                    names[truth], names[guesses], labels=present, average=average
                )
        return figures | {
            "ece": ece(list(trial.probabilities.max(1)), list(trial.probabilities.argmax(1) == truth)),
            "nll": log_loss(truth, trial.probabilities, labels=range(len(crops))),
            "max_gate": None if np.isnan(trial.max_gate) else trial.max_gate,
            **{name: getattr(trial, name) for name in ("parameters", "training_seconds", "photos_per_second")},
        }


def over_seeds(trials: Sequence[Trial], truth: Array, labels: Labels) -> dict[str, Any]:
    """Each figure's mean, with its 95% Student interval under `intervals`."""
    each = [figures_of(trial, truth, labels) for trial in trials]
    columns = {
        name: np.array([one[name] for one in each], float) for name, value in each[0].items() if value is not None
    }
    means = {name: float(columns[name].mean()) if name in columns else None for name in each[0]}
    several = len(trials) > 1

    def interval(values: Array) -> list[float]:
        reach = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values) if np.ptp(values) else 0
        return [float(values.mean() - reach), float(values.mean() + reach)]

    present, names = np.unique(truth), [*(f"{crop}/{condition}" for crop, condition in labels.pairs), OTHERS]
    f1 = np.mean([f1_score(truth, trial.guesses, labels=present, average=None) for trial in trials], 0)
    return means | {
        "oacc_spread": float(columns["oacc"].std(ddof=1)) if several and "oacc" in columns else None,
        "intervals": {name: interval(values) for name, values in columns.items() if several},
        "weakest_classes": {names[present[i]]: float(f1[i]) for i in np.argsort(f1)[:WEAKEST_SHOWN]},
    }


def pairwise(systems: Mapping[str, Sequence[Trial]], truth: Array) -> list[dict[str, Any]]:
    tests = []
    for one, other in combinations(systems, 2):
        rights = [(a.guesses == truth, b.guesses == truth) for a, b in zip(systems[one], systems[other], strict=True)]
        p_values = []
        for pair in rights:
            table = confusion_matrix(*pair, labels=[True, False])
            p_values.append(max(1e-300, mcnemar(table, exact=table[0, 1] + table[1, 0] < EXACT_BELOW).pvalue))
        difference = float(np.mean([a.mean() - b.mean() for a, b in rights]))
        tests.append(
            {"one": one, "other": other, "difference": difference, "p": float(stats.combine_pvalues(p_values).pvalue)}
        )
    corrected = multipletests([test["p"] for test in tests], method="holm")[1] if tests else []
    return [
        test | {"p_holm": float(p), "significant": bool(p < 0.05)} for test, p in zip(tests, corrected, strict=True)
    ]
