"""Losses for the labels that are not a diagnosis."""

import torch
from torch import Tensor
from torch.nn import functional

from worker.inference.heads.base import UNKNOWN


def extent_loss(logit: Tensor, extent: Tensor) -> Tensor:
    known = extent >= 0
    each = functional.binary_cross_entropy_with_logits(logit, extent.clamp(min=0), reduction="none")
    return (each * known).sum() / known.sum().clamp(min=1)


def class_balance(target: Tensor, classes: int, beta: float = 0.999) -> Tensor:
    """Weights by the effective number of samples ("Class-Balanced Loss", Cui et al. 2019), with mean 1."""
    counts = torch.bincount(target[target != UNKNOWN], minlength=classes).clamp(min=1)
    weights = (1 - beta) / (1 - beta**counts)
    return weights / weights.mean()
