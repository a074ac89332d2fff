"""Runs every system with every seed on one split. Each finished trial is kept, so an interrupted run resumes."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from schemas.errors import BadInput
from training import plots
from training.comparison import statistics, systems
from training.comparison.systems import BASELINES, Trial
from training.data.examples import DataSet, labels_of
from training.data.prepared import prepare
from training.data.targets import targets_of
from training.encoding import cache_split, encode
from training.presets import Tuning
from training.workspace import workspace
from worker.inference.heads import HEADS
from worker.inference.heads.base import UNKNOWN
from worker.spreadsheets.writing import replacing

log = logging.getLogger(__name__)

SEEDS = (0, 1, 42, 123, 492)
SECTIONS = {
    "Accuracy": ["accuracy", "balanced_accuracy", "dacc", "oacc", "oacc_spread"],
    "F1": [f"{level}_{average}_f1" for level in ("crop", "condition", "pair") for average in ("macro", "weighted")],
    "Calibration and cost": ["ece", "nll", "max_gate", "parameters", "training_seconds", "photos_per_second"],
}


@dataclass(frozen=True)
class Protocol:
    tuning: Tuning
    crops: Sequence[str] = ()
    end_to_end: bool = False


def compare(
    data: DataSet, names: Sequence[str], seeds: int, protocol: Protocol, beside: Path, device: torch.device
) -> dict[str, Any]:
    if unknown := [name for name in names if name not in (*HEADS, *BASELINES)]:
        raise BadInput(f"There is no system {unknown[0]!r}. Choose from: {', '.join([*HEADS, *BASELINES])}.")
    labels_of(data.examples, protocol.crops)
    if not any(example.split == "test" for example in data.examples):
        data.examples = [replace(example, split="") for example in data.examples]
    chosen = [*SEEDS, *range(1000, 1000 + seeds)][:seeds]

    with workspace(beside, data, protocol) as work:
        prepared = prepare(data, [protocol.tuning.backbone.size], work, 0)
        if not prepared.of("test"):
            raise BadInput("Too few photos, or too few plots, to keep some for testing. Add more.")
        labels = labels_of(prepared.of("train"), protocol.crops)

        @cache
        def shared() -> Callable[[str, int], Trial]:
            encoded = encode(protocol.tuning, prepared, labels, work, device, 0)
            splits = [encoded.train, encoded.val, cache_split(encoded.encoder, prepared, labels, work, "test")]
            seconds = systems.backbone_seconds(encoded.encoder)
            return lambda name, seed: systems.on_features(name, seed, encoded.encoder, labels, splits, seconds)

        def trial(name: str, seed: int) -> Trial:
            if not (kept := work / f"{name}-{seed}.npz").exists():
                if protocol.end_to_end or name in BASELINES:
                    made = systems.end_to_end(name, seed, protocol.tuning, prepared, labels, work, device)
                else:
                    made = shared()(name, seed)
                with replacing(kept) as draft:
                    np.savez(draft, **vars(made))
                log.info("Trained %s with seed %d", name, seed)
            with np.load(kept) as stored:
                return Trial(**{key: stored[key][scored] if stored[key].ndim else stored[key].item() for key in stored})

        targets = targets_of(prepared.of("test"), labels)
        flat = torch.where(targets.crop == labels.others, len(labels.pairs), targets.pair).numpy()
        # A condition that training never showed has no right answer.
        truth = flat[scored := flat != UNKNOWN]
        trials = {name: [trial(name, seed) for seed in chosen] for name in names or HEADS}

    how = "trained end to end on" if protocol.end_to_end else "heads on cached features of one"
    return {
        "protocol": f"{how} {protocol.tuning.backbone.architecture}, tuned for {protocol.tuning.epochs} epochs",
        "seeds": chosen,
        "photos": len(truth),
        "systems": {name: statistics.over_seeds(own, truth, labels) for name, own in trials.items()},
        "mcnemar": statistics.pairwise(trials, truth),
        "left_out": prepared.left_out,
    }


def write_report(path: Path, figures: dict[str, Any]) -> None:
    estimates = {
        name: {
            column: None
            if system[column] is None
            else {"mean": system[column], "interval": system["intervals"].get(column)}
            for columns in SECTIONS.values()
            for column in columns
        }
        for name, system in figures["systems"].items()
    }
    drawn = [
        plots.intervals({name: own[column] or {} for name, own in estimates.items()}, column.replace("_", " "))
        for column in ("accuracy", "pair_macro_f1", "oacc", "ece")
        if all(own[column] for own in estimates.values())
    ]
    plots.write_page(path, "comparison.html", figures=figures, estimates=estimates, sections=SECTIONS, plots=drawn)
