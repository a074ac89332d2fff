"""Self-attention over a species token and a disease token."""

import torch
from torch import Tensor, nn

from schemas.bundle import Labels
from worker.inference.heads.conditional import WIDTH, ConditionalHead, projection


class SpeciesAttention(ConditionalHead):
    def __init__(self, width: int, labels: Labels) -> None:
        super().__init__(width, labels)
        self.of_species, self.of_disease = projection(), projection()
        self.attention, self.norm = nn.MultiheadAttention(WIDTH, 4, batch_first=True), nn.LayerNorm(WIDTH)

    def fuse(self, s: Tensor, d: Tensor, p: Tensor) -> tuple[Tensor, Tensor | float]:
        tokens = torch.stack([self.of_species(s), self.of_disease(d)], 1)
        # Only the second token is read, so only it needs to ask.
        attended, _ = self.attention(tokens[:, 1:], tokens, tokens, need_weights=False)
        return self.norm(tokens[:, 1] + attended[:, 0]), 0
