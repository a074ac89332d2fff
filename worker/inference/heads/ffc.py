"""Feature fusion by concatenation."""

import torch
from torch import Tensor

from schemas.bundle import Labels
from worker.inference.heads.conditional import WIDTH, ConditionalHead, projection


class ConcatenationFusion(ConditionalHead):
    def __init__(self, width: int, labels: Labels) -> None:
        super().__init__(width, labels)
        self.of_species, self.of_disease, self.join = projection(), projection(), projection(2 * WIDTH)

    def fuse(self, s: Tensor, d: Tensor, p: Tensor) -> tuple[Tensor, Tensor | float]:
        return d + self.join(torch.cat([self.of_species(s), self.of_disease(d)], 1)).relu(), 0
