"""The one loop that fits a head to cached features, and the Sentinel's choice of checkpoint."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from training.data.targets import AllTargets
from training.features import device_of
from training.losses import class_balance, extent_loss
from worker.inference.heads.base import UNKNOWN, Head, cross_entropy
from worker.inference.network import Sentinel
from worker.progress import track

EPOCHS = 30
BATCH = 128
LEAST_STEPS_AN_EPOCH = 12
REC_DAMAGED_FLOOR = 0.95


@dataclass(frozen=True)
class FeatureSet:
    """Features as (views, rows, width), the clean view first, with the rows' targets."""

    views: Tensor
    targets: AllTargets

    @property
    def clean(self) -> Tensor:
        return self.views[0].float()

    def take(self, rows: Tensor) -> "FeatureSet":
        return FeatureSet(self.views[:, rows], self.targets.take(rows))

    def beside(self, shared: "FeatureSet") -> "FeatureSet":
        """Each row's features followed by those that the shared backbone gave it."""
        views = self.views[torch.arange(len(shared.views)) % len(self.views)]
        return FeatureSet(torch.cat([views, shared.views], 2), self.targets)


def fit(
    module: nn.Module,
    loss: Callable[[Tensor, AllTargets], Tensor],
    train: FeatureSet,
    merit: Callable[[], tuple[float, ...]] | None = None,
    epochs: int = EPOCHS,
    rate: float = 1e-3,
) -> None:
    """Fits the parameters that require a gradient. With `merit`, the epoch that scores highest is kept."""
    device = device_of(module)
    steps = max(LEAST_STEPS_AN_EPOCH, math.ceil(train.views.shape[1] / BATCH))
    learnt = [parameter for parameter in module.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(learnt, rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * steps, eta_min=1e-5)
    best: tuple[tuple[float, ...], dict[str, Any]] | None = None
    for _ in track(range(epochs), f"Fitting {type(module).__name__}"):
        module.train()
        for rows in torch.multinomial(train.targets.weight, steps * BATCH, replacement=True).split(BATCH):
            features = train.views[torch.randint(len(train.views), rows.shape), rows].to(device).float()
            optimiser.zero_grad()
            loss(features, train.targets.take(rows).to(device)).backward()
            optimiser.step()
            schedule.step()
        module.eval()
        if merit:
            with torch.no_grad():
                score = merit()
            if best is None or score >= best[0]:
                best = (score, copy.deepcopy(module.state_dict()))
    if best:
        module.load_state_dict(best[1])


def fit_head(head: Head, train: FeatureSet, **options: Any) -> None:
    head.weigh_classes(train.targets.diagnosis, train.targets.weight)
    fit(head, lambda features, targets: head.loss(features, targets.diagnosis), train, **options)


def fit_extent(extent: nn.Module, train: FeatureSet) -> None:
    fit(extent, lambda features, targets: extent_loss(extent(features)[:, 0], targets.extent), train)


def fit_sentinel(sentinel: Sentinel, train: FeatureSet, val: FeatureSet) -> None:
    device = device_of(sentinel)
    balance = class_balance(train.targets.damaged, 2).to(device)
    labelled = val.targets.damaged != UNKNOWN
    val_features, truth = val.clean[labelled].to(device), val.targets.damaged[labelled].bool()

    loss = partial(sentinel_loss, sentinel, balance=balance)
    fit(sentinel, loss, train, lambda: sentinel_merit(sentinel(val_features)[0].cpu() >= 0, truth))


def sentinel_loss(sentinel: Sentinel, features: Tensor, targets: AllTargets, balance: Tensor | None = None) -> Tensor:
    damage, stage = sentinel(features)
    two_way = torch.stack([torch.zeros_like(damage), damage], 1)
    return cross_entropy(two_way, targets.damaged, weight=balance, gamma=2) + cross_entropy(stage, targets.stage)


def sentinel_merit(routed: Tensor, damaged: Tensor) -> tuple[float, float]:
    """Ranks epochs by precision among those that meet the recall floor, and the rest below them by recall."""
    caught = int((routed & damaged).sum())
    recall, precision = caught / max(1, int(damaged.sum())), caught / max(1, int(routed.sum()))
    return min(recall, REC_DAMAGED_FLOOR), precision
