"""Feature fusion by sum."""

import torch
from torch import Tensor

from schemas.bundle import Labels
from worker.inference.heads.conditional import ConditionalHead, projection


class SumFusion(ConditionalHead):
    def __init__(self, width: int, labels: Labels) -> None:
        super().__init__(width, labels)
        self.of_species, self.of_disease = projection(), projection()

    def fuse(self, s: Tensor, d: Tensor, p: Tensor) -> tuple[Tensor, Tensor | float]:
        return d + torch.tanh(self.of_species(s) + self.of_disease(d)), 0
