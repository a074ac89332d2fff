"""From prepared photos to a tuned backbone and its cached features."""

import logging
from dataclasses import dataclass
from pathlib import Path

import torch

from schemas.bundle import Labels
from training import weights
from training.data.examples import labels_of
from training.data.prepared import Prepared
from training.data.targets import targets_of
from training.features import extract
from training.fitting import FeatureSet
from training.presets import Tuning
from training.tuning import Scaffold, tune
from worker.inference.bundle import STARTER, load_bundle
from worker.inference.network import Encoder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Encoded:
    encoder: Encoder
    origin: str
    train: FeatureSet
    val: FeatureSet


def encode(tuning: Tuning, data: Prepared, labels: Labels, work: Path, device: torch.device, seed: int) -> Encoded:
    name = tuning.backbone.architecture
    log.info("Tuning %s on %d photos (%s)", name, len(data.of("train")), device)
    if tuning.from_starter:
        starter = load_bundle(STARTER)
        encoder, origin = weights.from_bundle(tuning.backbone, starter, device), f"bundle {starter.name}"
    else:
        encoder, origin = weights.best_at_hand(tuning.backbone, device)
    torch.manual_seed(seed)
    tune(Scaffold(encoder, labels_of(data.of("train"))), tuning, data, work / f"{name}.checkpoint", seed)
    return Encoded(encoder, origin, *cache_features(encoder, data, labels, work, tuning.views))


def cache_features(
    encoder: Encoder, data: Prepared, labels: Labels, work: Path, views: int
) -> tuple[FeatureSet, FeatureSet]:
    """Computes the features of the training split, with `views` augmented copies, and of the validation split."""
    return cache_split(encoder, data, labels, work, "train", views), cache_split(encoder, data, labels, work, "val")


def cache_split(encoder: Encoder, data: Prepared, labels: Labels, work: Path, split: str, views: int = 0) -> FeatureSet:
    name, pixels, rows = (
        encoder.backbone.architecture,
        data.pixels[encoder.backbone.size],
        torch.tensor(data.rows(split), dtype=torch.long),
    )
    features = [
        extract(encoder, pixels, rows, work / f"{name}-{split}-{view}.features", view) for view in range(1 + views)
    ]
    return FeatureSet(torch.stack(features), targets_of(data.of(split), labels))
