"""Backbone pre-calibration: fine-tunes it under plain linear heads, which are then thrown away."""

import logging
import math
import time
from pathlib import Path
from typing import Any

import torch
from timm.layers.attention import Attention
from timm.models import group_parameters
from torch import Tensor, nn

from schemas.bundle import Labels
from training.augment import augment
from training.data.prepared import Prepared
from training.data.targets import AllTargets, targets_of
from training.features import device_of, mixed_precision
from training.losses import extent_loss
from training.presets import Tuning
from worker.inference.heads.base import cross_entropy
from worker.inference.network import Encoder
from worker.progress import track
from worker.spreadsheets.writing import replacing

log = logging.getLogger(__name__)

BATCH = 32
# An epoch of a small data set is too few steps to learn from.
LEAST_STEPS_AN_EPOCH = 12


class Tunable(nn.Module):
    """An encoder under some heads. Called with pixels and targets, it gives a loss."""

    def __init__(self, encoder: Encoder, labels: Labels) -> None:
        super().__init__()
        self.encoder, self.labels = encoder, labels


class Scaffold(Tunable):
    """Predicts every label in the data, uncovered crops included: more to tell apart makes richer features."""

    def __init__(self, encoder: Encoder, labels: Labels) -> None:
        super().__init__(encoder, labels)
        self.widths = [labels.others + 1, len(labels.pairs), 2, max(1, len(labels.stages)), 1]
        self.heads = nn.Sequential(nn.Dropout(0.1), nn.Linear(encoder.width, sum(self.widths)))

    def forward(self, pixels: Tensor, targets: AllTargets) -> Tensor:
        crop, pair, damaged, stage, extent = self.heads(self.encoder(pixels)).float().split(self.widths, 1)
        loss = cross_entropy(pair, targets.pair, smoothing=0.05) + extent_loss(extent[:, 0], targets.extent)
        for logits, target in ((crop, targets.crop), (damaged, targets.damaged), (stage, targets.stage)):
            loss = loss + 0.5 * cross_entropy(logits, target, smoothing=0.02)
        return loss


def tune(model: Tunable, tuning: Tuning, data: Prepared, checkpoint: Path, seed: int) -> float:
    """Tunes `model` in place, and returns the seconds that took."""
    if not tuning.epochs:
        return 0
    encoder = model.encoder
    device, rows, pixels = device_of(encoder), torch.tensor(data.rows("train")), data.pixels[encoder.backbone.size]
    model.to(device)
    targets = targets_of(data.of("train"), model.labels)
    _freeze(encoder, tuning.frozen)
    for attention in (module for module in encoder.modules() if isinstance(module, Attention)):
        # On a CPU, the fused kernel's backward pass makes a step a third slower.
        attention.fused_attn = device.type == "cuda"  # type: ignore[misc]
    steps = max(LEAST_STEPS_AN_EPOCH, math.ceil(len(rows) / BATCH))
    optimiser, schedule = _optimiser(model, tuning.learning_rate, steps * tuning.epochs)
    saved: dict[str, Any] = {"model": model, "optimiser": optimiser, "schedule": schedule}

    done, seconds = 0, 0.0
    if checkpoint.exists():
        state = torch.load(checkpoint, map_location=device, weights_only=True)
        for name, part in saved.items():
            part.load_state_dict(state[name])
        done, seconds = state["epochs"], state["seconds"]
        log.info("Resuming after epoch %d of %d", done, tuning.epochs)

    for epoch in range(done, tuning.epochs):
        # Seeded by epoch, so that a resumed run ends where an unbroken one does.
        torch.manual_seed(seed * 10_000 + epoch)
        _train_mode(model)
        size, total, started = _size_at(tuning, epoch), torch.zeros((), device=device), time.time()
        draws = torch.multinomial(targets.weight, steps * BATCH, replacement=True)
        for chosen in track(draws.split(BATCH), f"Epoch {epoch + 1} of {tuning.epochs}"):
            batch = augment(torch.from_numpy(pixels.read(rows[chosen].tolist())).to(device), size)
            with mixed_precision(device):
                loss = model(batch, targets.take(chosen).to(device))
            optimiser.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 5)
            optimiser.step()
            schedule.step()
            total += loss.detach()
        log.info("Epoch %d of %d: loss %.3f, %.0f s", epoch + 1, tuning.epochs, total / steps, time.time() - started)
        state = {name: part.state_dict() for name, part in saved.items()}
        seconds += time.time() - started
        with replacing(checkpoint) as draft:
            torch.save(state | {"epochs": epoch + 1, "seconds": seconds}, draft)
    return seconds


def _optimiser(model: Tunable, rate: float, steps: int) -> tuple[torch.optim.AdamW, torch.optim.lr_scheduler.LambdaLR]:
    tuned = [parameter for parameter in model.encoder.parameters() if parameter.requires_grad]
    heads = [parameter for name, parameter in model.named_parameters() if not name.startswith("encoder.")]
    groups = [{"params": tuned, "lr": rate}, {"params": heads, "lr": 2e-3}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.02, fused=True)

    def warm_up_then_cosine(step: int) -> float:
        return min(1, (step + 1) / (0.08 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2

    return optimiser, torch.optim.lr_scheduler.LambdaLR(optimiser, warm_up_then_cosine)


def _freeze(encoder: Encoder, share: float) -> None:
    if not share:
        return
    layers = group_parameters(encoder.net, encoder.net.group_matcher(coarse=False), return_values=True)
    for depth in sorted(layers)[: round(share * len(layers))]:
        for parameter in layers[depth]:
            parameter.requires_grad_(False)
    # Depthwise kernels hold few of the weights and take a quarter of a CPU step.
    for module in encoder.modules():
        if isinstance(module, nn.Conv2d) and module.groups > 1:
            module.requires_grad_(False)


def _train_mode(model: nn.Module) -> None:
    model.train()
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d) and not module.weight.requires_grad:
            module.eval()


def _size_at(tuning: Tuning, epoch: int) -> int:
    """Counted back from the end, so that even one epoch ends at the last size."""
    sizes = tuning.sizes or (tuning.backbone.size,)
    return sizes[-1 - (tuning.epochs - 1 - epoch) * len(sizes) // tuning.epochs]
