"""AdapterMoE's baseline: as many flat experts as crops, all mixed by a learnt gate."""

import torch
from torch import Tensor, nn

from schemas.bundle import Labels
from worker.inference.heads.base import Targets
from worker.inference.heads.one_stage import FlatHead


class SoftMoE(FlatHead):
    def __init__(self, width: int, labels: Labels, balancing: float = 0.01) -> None:
        super().__init__(width, labels)
        self.count, self.balancing = max(2, len(labels.crops)), balancing
        self.experts = nn.Linear(width, self.count * (len(labels.pairs) + 1))
        self.gate = nn.Sequential(nn.Linear(width, self.count), nn.Softmax(1))

    def flat(self, features: Tensor) -> Tensor:
        mixed: Tensor = (self.gate(features)[:, :, None] * self.experts(features).unflatten(1, (self.count, -1))).sum(1)
        return mixed

    def loss(self, features: Tensor, targets: Targets) -> Tensor:
        gates = self.gate(features).float()
        importance, load = gates.sum(0), torch.bincount(gates.argmax(1), minlength=self.count).float()
        imbalance: Tensor = importance.var() / importance.mean() ** 2 + load.var() / load.mean() ** 2
        return super().loss(features, targets) + self.balancing * imbalance

    def max_gate(self, features: Tensor) -> float:
        """The busiest expert's mean weight. Near 1, the mixture has collapsed."""
        return float(self.gate(features).mean(0).max())
