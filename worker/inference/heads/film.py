"""Feature-wise linear modulation: the species scales and shifts the disease features."""

from torch import Tensor

from schemas.bundle import Labels
from worker.inference.heads.conditional import ConditionalHead, projection


class FiLM(ConditionalHead):
    def __init__(self, width: int, labels: Labels) -> None:
        super().__init__(width, labels)
        self.scale, self.shift, self.of_disease = projection(), projection(), projection()

    def fuse(self, s: Tensor, d: Tensor, p: Tensor) -> tuple[Tensor, Tensor | float]:
        return self.scale(s) * self.of_disease(d) + self.shift(s), 0
