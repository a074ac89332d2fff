"""The figures that `evaluate` reports. A figure with no photo behind it is None."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy.stats import binomtest
from sklearn.metrics import f1_score, roc_auc_score

from schemas.labels import EXPERT_ROUTES, Outcome, Route, normalise
from training.evaluation.observing import OTHERS, Observed

Figures = dict[str, Any]
ECE_BINS = 15
EARLY_STAGES = {"s", "v", "sowing", "vegetative", "early"}
TITLES = {
    "accuracy": "Crop and condition right, abstention wrong",
    "rec_damaged": "Damaged not called healthy (Rec-Damaged)",
    "rec_healthy": "Healthy called healthy (Rec-Healthy)",
    "unrecognised": "Covered crops left unrecognised",
    "expert_load": "Expert load",
    "described": "Ranked by descriptions alone",
    "auc": "AUC of damage, all crops",
    "retake": "Too poor to judge",
    "given_a_diagnosis": "Given a diagnosis",
    "no_crop_called_healthy": "Photos of no crop called healthy",
    "uncovered_damage_called_healthy": "Damage on other crops called healthy",
    "unknown_damage_not_named": "Unknown conditions given no name",
    "accuracy_without_abstention": "Accuracy, abstention off",
    "others_accuracy": "Others accuracy, abstention off",
    "macro_f1": "Macro F1, abstention off",
    "f1_binary": "F1, healthy against damaged",
    "f1_expert": "F1 of the Expert on all damaged photos",
    "f1_end_to_end": "Macro F1, end to end",
    "f1_growth": "F1, early against late stage",
    "stage_accuracy": "Stage right",
    "extent_mean_error": "Mean error of extent, in points",
}


def share(hits: Iterable[bool]) -> Figures | None:
    """The share of true values, with a 95% Wilson interval."""
    if not (values := list(hits)):
        return None
    low, high = map(float, binomtest(sum(values), len(values)).proportion_ci(method="wilson"))
    return {"value": sum(values) / len(values), "count": sum(values), "of": len(values), "interval": [low, high]}


def macro_f1(truth: Sequence[object], guesses: Sequence[object]) -> float | None:
    """The mean F1 over the classes that occur in the truth."""
    if not truth:
        return None
    return float(f1_score(truth, guesses, labels=sorted(set(truth), key=str), average="macro", zero_division=0))


def auc(scored: Sequence[tuple[bool, float]]) -> float | None:
    """The area under the ROC curve, from pairs of truth and score."""
    return float(roc_auc_score(*zip(*scored, strict=True))) if len({truth for truth, _ in scored}) == 2 else None


def reliability(confidence: Sequence[float], right: Sequence[bool]) -> list[Figures]:
    sure, hit = np.array(confidence), np.array(right)
    bins = np.minimum((sure * ECE_BINS).astype(int), ECE_BINS - 1)
    return [
        {"confidence": sure[bins == b].mean(), "accuracy": hit[bins == b].mean(), "photos": int((bins == b).sum())}
        for b in np.unique(bins)
    ]


def ece(confidence: Sequence[float], right: Sequence[bool]) -> float:
    gaps = (b["photos"] * abs(b["confidence"] - b["accuracy"]) for b in reliability(confidence, right))
    return float(sum(gaps) / len(confidence))


def grouped(photos: Iterable[Observed], key: Callable[[Observed], str]) -> dict[str, list[Observed]]:
    groups = defaultdict(list)
    for photo in photos:
        groups[key(photo)].append(photo)
    return dict(sorted(groups.items()))


def summary(photos: Sequence[Observed]) -> Figures:
    covered = [p for p in photos if p.crop]
    known = [p for p in covered if p.is_known]
    damaged = [p for p in covered if p.example.damaged]
    others = [p for p in photos if not p.crop and (p.example.crop or p.example.is_no_crop)]
    classified, labelled = known + others, [p for p in covered if p.example.damaged is not None]
    known_damage = [p for p in known if p.example.damaged]
    staged = [
        (normalise(p.example.stage), normalise(p.triage.stage)) for p in covered if p.example.stage and p.triage.stage
    ]
    extents = [(p.example.extent, p.diagnosis.extent) for p in damaged]
    errors = [abs(truth - guess) for truth, guess in extents if truth is not None and guess is not None]
    return {
        "photos": len(photos),
        "accuracy": share(p.answer == p.truth for p in known),
        "rec_damaged": share(not p.called_healthy for p in damaged),
        "rec_healthy": share(p.called_healthy for p in covered if p.example.damaged is False),
        "unrecognised": share(p.verdict.outcome == Outcome.UNRECOGNISED for p in covered),
        "expert_load": share(p.verdict.route in EXPERT_ROUTES for p in photos),
        "described": share(p.verdict.route == Route.DESCRIBED for p in photos),
        "auc": auc([(p.example.damaged, p.triage.p_damaged) for p in photos if p.example.damaged is not None]),
        "retake": share(not p.was_judged for p in photos),
        "given_a_diagnosis": share(p.verdict.outcome == Outcome.DAMAGED for p in photos),
        "no_crop_called_healthy": share(p.called_healthy for p in others if p.example.is_no_crop),
        "uncovered_damage_called_healthy": share(p.called_healthy for p in others if p.example.damaged),
        "unknown_damage_not_named": share(p.verdict.outcome != Outcome.DAMAGED for p in damaged if not p.is_known),
        "accuracy_without_abstention": share(p.best_guess == p.truth for p in known),
        "others_accuracy": share(p.best_guess == OTHERS for p in others),
        "macro_f1": macro_f1([p.truth for p in classified], [p.best_guess for p in classified]),
        "f1_binary": macro_f1([p.example.damaged for p in labelled], [not p.called_healthy for p in labelled]),
        "f1_expert": macro_f1([p.truth for p in known_damage], [p.best_guess for p in known_damage]),
        "f1_end_to_end": macro_f1([p.truth for p in classified], [p.answer for p in classified]),
        "f1_growth": macro_f1([t in EARLY_STAGES for t, _ in staged], [g in EARLY_STAGES for _, g in staged]),
        "stage_accuracy": share(truth == guess for truth, guess in staged),
        "extent_mean_error": float(np.mean(errors)) if errors else None,
    }


def headline_values(photos: Sequence[Observed]) -> dict[str, float]:
    """The summary as a manifest keeps it."""
    values = {name: figure["value"] if isinstance(figure, dict) else figure for name, figure in summary(photos).items()}
    return {name: value for name, value in values.items() if value is not None}


def classes(photos: Sequence[Observed]) -> Figures:
    """The figures of each class, with abstention off."""
    classified = [p for p in photos if p.is_known or not p.crop]
    groups = grouped(classified, lambda photo: photo.truth)
    if not groups:
        return {}
    truth, guesses = [p.truth for p in classified], [p.best_guess for p in classified]
    scores = f1_score(truth, guesses, labels=list(groups), average=None, zero_division=0)
    return {
        name: {"f1": float(f1), "recall": share(p.best_guess == name for p in members)}
        for (name, members), f1 in zip(groups.items(), scores, strict=True)
    }


def routes(photos: Sequence[Observed]) -> Figures:
    groups = grouped(photos, lambda p: str(p.verdict.route or "") or ("cleared" if p.called_healthy else "retake"))
    return {
        name: {"use": len(members) / len(photos), "right": share(p.answer == p.truth for p in members)}
        for name, members in groups.items()
    }


def calibration(photos: Sequence[Observed]) -> Figures:
    """ECE of each branch, beside what a perfectly calibrated one would stay under in 95% of samples this size."""
    branches: dict[str, list[tuple[float, bool]]] = defaultdict(list)
    for p in photos:
        if p.is_known or not p.crop:
            branches["router"].append((p.triage.crop_confidence, p.triage.crop == p.crop))
        if p.is_known and p.diagnosis.crop == p.crop:
            branches[f"{p.crop} adapter"].append((max(p.diagnosis.conditions.values()), p.best_guess == p.truth))
    pooled = [pair for pairs in branches.values() for pair in pairs]
    draw, figures = np.random.default_rng(0), {}
    for name, pairs in ({"pooled": pooled} | dict(sorted(branches.items())) if pooled else {}).items():
        confidence, right = zip(*pairs, strict=True)
        noise = np.quantile([ece(confidence, list(draw.random(len(pairs)) < confidence)) for _ in range(200)], 0.95)
        figures[name] = {"ece": ece(confidence, right), "noise": float(noise), "bins": reliability(confidence, right)}
    return figures


def gate_auroc(photos: Sequence[Observed]) -> Figures:
    """How well each measure tells the photos that the bundle knows from all the others."""
    foreign = [not p.is_known for p in photos]
    if len(set(foreign)) < 2:
        return {}
    measures = {"knn": "knn_distance", "novelty": "novelty", "energy": "energy"}
    return {name: float(roc_auc_score(foreign, [getattr(p.triage, s) for p in photos])) for name, s in measures.items()}
