"""Trains one system with one seed, and gets its probabilities for the test photos."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from schemas.bundle import Heads, Labels, Thresholds
from training import calibration, weights
from training.data.prepared import Prepared
from training.data.targets import AllTargets, targets_of
from training.encoding import cache_split
from training.features import device_of, mixed_precision
from training.fitting import FeatureSet, fit_head
from training.presets import Tuning
from training.thresholds import fit_temperature
from training.tuning import Tunable, tune
from worker.inference import simple_cnn
from worker.inference.heads import make_head
from worker.inference.heads.base import Head, cross_entropy
from worker.inference.heads.one_stage import FlatHead
from worker.inference.heads.soft_moe import SoftMoE
from worker.inference.network import Encoder, has_fixed_size
from worker.inference.readout import Array, ExpertLogits, read_diagnoses, softmax

# The flat baselines, which are always trained end to end. v11's paper names no backbone.
BASELINES = {
    "simple-cnn": simple_cnn.NAME,
    "resnet18": "resnet18.a1_in1k",
    "efficientnet-b0": "efficientnet_b0.ra_in1k",
    "v11": "efficientnet_b0.ra_in1k",
}
REJECT_BELOW = 0.55
HEAD_EPOCHS = 12


@dataclass(frozen=True)
class Trial:
    """One system's results for one seed. `probabilities` and `guesses` are over the pairs, with Others last."""

    probabilities: Array
    guesses: Array
    parameters: int
    training_seconds: float
    photos_per_second: float
    max_gate: float


class EndToEnd(Tunable):
    def __init__(self, encoder: Encoder, head: Head, with_stage: bool) -> None:
        super().__init__(encoder, head.labels)
        self.head = head
        self.stage = nn.Linear(encoder.width, len(head.labels.stages)) if with_stage and head.labels.stages else None

    def forward(self, pixels: Tensor, targets: AllTargets) -> Tensor:
        loss = self.head.loss(features := self.encoder(pixels), targets.diagnosis)
        return loss + cross_entropy(self.stage(features), targets.stage) if self.stage else loss


def on_features(
    name: str, seed: int, encoder: Encoder, labels: Labels, splits: list[FeatureSet], seconds_a_photo: float
) -> Trial:
    torch.manual_seed(seed)
    head, began = make_head(name, encoder.width, labels), time.monotonic()
    fit_head(head, splits[0], epochs=HEAD_EPOCHS)
    return _tested(name, encoder, head, splits[1], splits[2], time.monotonic() - began, seconds_a_photo)


def end_to_end(
    name: str, seed: int, tuning: Tuning, data: Prepared, labels: Labels, work: Path, device: torch.device
) -> Trial:
    torch.manual_seed(seed)
    if name in BASELINES:
        tuning = tuning_for(BASELINES[name], tuning.backbone.size, tuning.epochs)
    untrained = tuning.backbone.architecture == simple_cnn.NAME
    encoder = (
        weights.placed(Encoder(tuning.backbone), device) if untrained else weights.pretrained(tuning.backbone, device)
    )
    head = make_head("one-stage" if name in BASELINES else name, encoder.width, labels)
    targets = targets_of(data.of("train"), labels)
    head.weigh_classes(targets.diagnosis, targets.weight)
    (work := work / f"{name}-{seed}").mkdir(exist_ok=True)
    seconds = tune(EndToEnd(encoder, head, name == "v11"), replace(tuning, frozen=0), data, work / "checkpoint", seed)
    val, test = (cache_split(encoder, data, labels, work, split) for split in ("val", "test"))
    return _tested(name, encoder, head.cpu(), val, test, seconds, backbone_seconds(encoder))


def tuning_for(architecture: str, size: int, epochs: int) -> Tuning:
    backbone = weights.described(architecture, size)
    # Transformers lose their pretraining at the rate that suits convolutional networks.
    gentle = architecture.startswith(("vit", "deit", "swin", "convnext", "eva", "beit"))
    sizes = () if has_fixed_size(architecture) else (32 * math.ceil(0.7 * size / 32),) * 2 + (size,)
    return Tuning(backbone, epochs, 5e-5 if gentle else 1e-3, frozen=1 / 3, sizes=sizes, views=1)


@torch.no_grad()
def backbone_seconds(encoder: Encoder) -> float:
    """The time that a backbone takes for one photo, in batches, in torch."""
    device = device_of(encoder.eval())
    batch = torch.zeros(32, encoder.backbone.size, encoder.backbone.size, 3, dtype=torch.uint8, device=device)
    times = []
    for _ in range(3):
        began = time.monotonic()
        with mixed_precision(device):
            encoder(batch).cpu()
        times.append(time.monotonic() - began)
    return min(times) / len(batch)


@torch.no_grad()
def _tested(
    name: str, encoder: Encoder, head: Head, val: FeatureSet, test: FeatureSet, seconds: float, seconds_a_photo: float
) -> Trial:
    began = time.monotonic()
    head.eval()(test.clean)
    seconds_a_photo += (time.monotonic() - began) / len(test.clean)
    probabilities, guesses = answers(head, val, test)
    if name in BASELINES and name != "v11":
        guesses = np.where(probabilities.max(1) < REJECT_BELOW, len(head.labels.pairs), guesses)
    parameters = sum(parameter.numel() for part in (encoder, head) for parameter in part.parameters())
    max_gate = head.max_gate(test.clean) if isinstance(head, SoftMoE) else np.nan
    return Trial(probabilities, guesses, parameters, seconds, 1 / seconds_a_photo, max_gate)


@torch.no_grad()
def answers(head: Head, val: FeatureSet, test: FeatureSet) -> tuple[Array, Array]:
    """A head's probabilities and guesses.

    Every system is temperature-scaled on the validation split, and none has a kNN gate.
    """
    labels = head.labels
    if isinstance(head, FlatHead):
        temperature = fit_temperature(head.flat(val.clean), head.flat_target(val.targets.diagnosis))
        flat = softmax(head.flat(test.clean).numpy() / temperature)
        return flat, flat.argmax(1)
    temperatures = calibration.head_temperatures(head, val, np.zeros(len(val.clean)), growth=0)
    crops, pairs, direct = (logits.numpy() for logits in head(test.clean))
    p_crop = softmax(crops / temperatures.router)
    within = [
        softmax(pairs[:, span] / temperatures.adapters[crop])
        for crop, span in zip(labels.crops, labels.spans, strict=True)
    ]
    joint = np.concatenate([*(p_crop[:, [i]] * p for i, p in enumerate(within)), p_crop[:, -1:]], 1)
    # The answers go through the code that serves them, with its hard routing and fusion.
    ungated = Thresholds(knn_alone=0, knn_healthy=0, knn=0, energy=0, novelty=0)
    heads, zeros = Heads(labels=labels, temperatures=temperatures, thresholds=ungated, tau=0), np.zeros(len(crops))
    diagnoses = read_diagnoses(heads, ExpertLogits(crops, pairs, direct, zeros), zeros)
    return joint, np.array(
        [labels.pairs.index((d.crop, d.condition)) if d.crop else len(labels.pairs) for d in diagnoses]
    )
