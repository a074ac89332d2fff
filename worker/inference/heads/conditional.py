"""What the conditional multi-task heads share. Each differs only in how the species informs the disease."""

import torch
from torch import Tensor, nn

from schemas.bundle import Labels
from worker.inference.heads.base import UNKNOWN, Head, Logits, Targets, cross_entropy

WIDTH = 512


def projection(inputs: int = WIDTH) -> nn.Linear:
    return nn.Linear(inputs, WIDTH)


class ConditionalHead(Head):
    pair_disease: Tensor
    species_weight: Tensor
    disease_weight: Tensor

    def __init__(self, width: int, labels: Labels) -> None:
        super().__init__(width, labels)
        # A disease is one class across crops. Reading it back pair by pair masks those that a crop cannot have.
        diseases = sorted({condition for _, condition in labels.pairs})
        self.register_buffer(
            "pair_disease", torch.tensor([diseases.index(c) for _, c in labels.pairs]), persistent=False
        )
        self.register_buffer("species_weight", torch.ones(labels.others + 1), persistent=False)
        self.register_buffer("disease_weight", torch.ones(len(diseases)), persistent=False)
        self.dropout = nn.Dropout(0.3)
        self.embed_species, self.embed_disease = (nn.Sequential(projection(width), nn.ReLU()) for _ in range(2))
        self.species, self.disease = nn.Linear(WIDTH, labels.others + 1), nn.Linear(WIDTH, len(diseases))

    def fuse(self, s: Tensor, d: Tensor, p: Tensor) -> tuple[Tensor, Tensor | float]:
        """Lets the species inform the disease. Gives what the disease classifier reads, and any extra loss."""
        raise NotImplementedError

    def forward(self, features: Tensor) -> Logits:
        species, disease, _ = self._run(features)
        return Logits(species, disease[:, self.pair_disease], disease[:, self.pair_disease])

    def weigh_classes(self, targets: Targets, frequency: Tensor) -> None:
        for weight, target in ((self.species_weight, targets.crop), (self.disease_weight, self._disease(targets))):
            known = target != UNKNOWN
            mass = torch.bincount(target[known], frequency[known], len(weight))
            weight.copy_(torch.where(mass > 0, mass.sum() / (mass > 0).sum() / mass, 1))

    def loss(self, features: Tensor, targets: Targets) -> Tensor:
        species, disease, extra = self._run(features)
        of_species = cross_entropy(species, targets.crop, weight=self.species_weight)
        return of_species + cross_entropy(disease, self._disease(targets), weight=self.disease_weight) + extra

    def _disease(self, targets: Targets) -> Tensor:
        return torch.where(targets.pair == UNKNOWN, UNKNOWN, self.pair_disease[targets.pair])

    def _run(self, features: Tensor) -> tuple[Tensor, Tensor, Tensor | float]:
        s = self.embed_species(features := self.dropout(features))
        species = self.species(s)
        fused, extra = self.fuse(s, self.embed_disease(features), species.softmax(1))
        return species, self.disease(fused), extra
