"""What every diagnosis head offers. A head reads pooled features and never sees pixels."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from schemas.bundle import Labels

UNKNOWN = -1


class Logits(NamedTuple):
    crops: Tensor  # Others last.
    pairs: Tensor  # Compared only within one crop, so no crop gets another's condition.
    direct: Tensor  # A second view of the pairs, for fusion. Heads without one repeat `pairs`.


class Targets(NamedTuple):
    """Class numbers, UNKNOWN where a row lacks the label. Others has a crop and no pair."""

    crop: Tensor
    pair: Tensor


class Head(nn.Module):
    def __init__(self, width: int, labels: Labels) -> None:
        super().__init__()
        self.labels = labels

    def forward(self, features: Tensor) -> Logits:
        raise NotImplementedError

    def route(self, features: Tensor) -> Tensor:
        return self.forward(features).crops

    def loss(self, features: Tensor, targets: Targets) -> Tensor:
        raise NotImplementedError

    def weigh_classes(self, targets: Targets, frequency: Tensor) -> None:
        """Sets the loss's class weights.

        Called before training, with how often each row will be drawn, for heads whose loss is class-weighted.
        """

    def flat_target(self, targets: Targets) -> Tensor:
        """The pair, with Others as one more class after the pairs."""
        return torch.where(targets.crop == self.labels.others, len(self.labels.pairs), targets.pair)


def cross_entropy(
    logits: Tensor, target: Tensor, *, weight: Tensor | None = None, smoothing: float = 0, gamma: float = 0
) -> Tensor:
    """Mean loss over the rows that carry the label; zero when none does. `gamma` makes it focal."""
    each = functional.cross_entropy(
        logits.float(), target, weight, ignore_index=UNKNOWN, reduction="none", label_smoothing=smoothing
    )
    if gamma:
        each = each * (1 - logits.float().softmax(1).gather(1, target.clamp(min=0)[:, None])[:, 0]) ** gamma
    return each.sum() / (target != UNKNOWN).sum().clamp(min=1)
