"""Four disease experts, mixed by a gate that reads the species."""

import torch
from torch import Tensor, nn

from schemas.bundle import Labels
from worker.inference.heads.conditional import WIDTH, ConditionalHead, projection


class Gating(ConditionalHead):
    def __init__(self, width: int, labels: Labels) -> None:
        super().__init__(width, labels)
        species = labels.others + 1
        self.experts = nn.ModuleList(
            nn.Sequential(projection(WIDTH + species), nn.ReLU(), projection()) for _ in range(4)
        )
        self.gate = nn.Linear(WIDTH + species, len(self.experts))

    def fuse(self, s: Tensor, d: Tensor, p: Tensor) -> tuple[Tensor, Tensor | float]:
        p = p.detach()
        log_gates = (self.gate(torch.cat([s, p], 1)) / 1.5).log_softmax(1)
        answers = torch.stack([expert(torch.cat([d, p], 1)) for expert in self.experts], 1)
        entropy = -(log_gates.exp() * log_gates).sum(1).mean()
        return (log_gates.exp()[:, :, None] * answers).sum(1), 0.01 * entropy
