"""The papers' studies, on any bundle: the tau sweep, gate rules, temperature scaling and stress tests."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from schemas.bundle import NEVER, Heads, Temperatures
from training.data.examples import DataSet
from training.evaluation.metrics import Figures, calibration, share, summary
from training.evaluation.observing import Corruption, Observed, Run, observe
from worker.images.decode import Pixels
from worker.inference.model import Model

TAUS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
ROUTER_CONFIDENCES = (0.35, 0.45, 0.55, 0.65, 0.75, 0.9)
GATE_RULES = ("shipped", "none", "energy", "knn", "and", "or")
CASCADE = ("rec_damaged", "rec_healthy", "expert_load", "unrecognised", "retake", "f1_expert", "f1_end_to_end")


def _cascade(photos: Sequence[Observed]) -> Figures:
    figures = summary(photos)
    return {name: figures[name] for name in CASCADE}


def tau_sweep(run: Run) -> list[Figures]:
    taus = sorted({*TAUS, run.cascade[0].heads.tau})
    return [{"tau": tau} | _cascade(run.under(partial(_with_tau, tau))) for tau in taus]


def _with_tau(tau: float, _: Heads) -> dict[str, Any]:
    return {"tau": tau}


def _with_thresholds(changes: dict[str, float], heads: Heads) -> dict[str, Any]:
    return {"thresholds": heads.thresholds.model_copy(update=changes)}


def _with_gate_rule(name: str, heads: Heads) -> dict[str, Any]:
    """Reads a run under another rule for its gates.

    Each rule is the shipped one with some of its thresholds moved out of the way.
    """
    knn = heads.thresholds.knn
    never_alone, always = {"knn_alone": NEVER, "knn_healthy": NEVER, "novelty": NEVER}, -NEVER
    rules: dict[str, dict[str, float]] = {
        "shipped": {},
        "none": never_alone | {"knn": NEVER},
        "energy": never_alone | {"knn": always},
        "knn": never_alone | {"energy": always},
        "and": never_alone,
        "or": {"knn_alone": knn, "knn_healthy": knn, "knn": always, "novelty": NEVER},
    }
    return _with_thresholds(rules[name], heads)


def gate_rules(run: Run) -> Figures:
    figures = {}
    for name in GATE_RULES:
        photos = run.under(partial(_with_gate_rule, name))
        figures[name] = {
            "known_rejected": share(p.was_rejected for p in photos if p.is_known),
            "foreign_rejected": share(p.was_rejected for p in photos if not p.is_known),
            "foreign_damage_called_healthy": share(
                p.called_healthy for p in photos if not p.is_known and p.example.damaged
            ),
        }
    return figures


def router_confidence_sweep(run: Run) -> Figures:
    sweep = {}
    for confidence in ROUTER_CONFIDENCES:
        photos = run.under(partial(_with_thresholds, {"router_confidence": confidence}))
        fused = share(p.diagnosis.route == "fusion" for p in photos)
        sweep[f"{confidence:g}"] = {"fusion": fused, "macro_f1": summary(photos)["macro_f1"]}
    return sweep


def temperature_scaling(run: Run) -> Figures:
    plain = run.under(lambda _: {"temperatures": Temperatures(), "expert_temperatures": None})
    before, after = calibration(plain), calibration(run.photos)
    return {branch: {"ece_before": before[branch]["ece"], "ece_after": after[branch]["ece"]} for branch in after}


def stress(model: Model, clean: Run) -> Figures:
    figures = {"clean": _cascade(clean.photos)}
    corruptions: dict[str, Callable[[], Corruption]] = {"field": _field, "sensor": _sensor}
    for name, corruption in corruptions.items():
        run = observe(model, DataSet(clean.examples), corrupt=corruption())
        clean_expert = [one._replace(expert=was.expert) for one, was in zip(run.cascade, clean.cascade, strict=True)]
        figures[f"{name}, Sentinel's input only"] = _cascade(
            replace(run, cascade=clean_expert, too_poor=clean.too_poor).photos
        )
        figures[f"{name}, the photo itself"] = _cascade(run.photos)
    return figures


def _field() -> Corruption:
    draw = np.random.default_rng(0)

    def corrupt(views: Sequence[Pixels]) -> Sequence[Pixels]:
        (brightness, contrast), sigma = draw.uniform(0.6, 1.4, 2), draw.uniform(0.1, 2)
        lit = (ImageEnhance.Brightness(Image.fromarray(view)).enhance(brightness) for view in views)
        return [
            np.asarray(ImageEnhance.Contrast(i).enhance(contrast).filter(ImageFilter.GaussianBlur(sigma))) for i in lit
        ]

    return corrupt


def _sensor() -> Corruption:
    draw = np.random.default_rng(0)
    # The paper adds 0.08 after dividing by ImageNet's deviation.
    sigma = 0.08 * 0.226 * 255
    return lambda views: [np.rint(v + draw.normal(0, sigma, v.shape)).clip(0, 255).astype(np.uint8) for v in views]
