"""One flat classifier over every (crop, condition) pair and Others."""

import torch
from torch import Tensor, nn

from schemas.bundle import Labels
from worker.inference.heads.base import Head, Logits, Targets, cross_entropy


class FlatHead(Head):
    """A head whose own output is flat. A crop's logit gathers those of its pairs."""

    def flat(self, features: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, features: Tensor) -> Logits:
        flat = self.flat(features)
        crops = [flat[:, span].logsumexp(1) for span in self.labels.spans]
        return Logits(torch.stack([*crops, flat[:, -1]], 1), flat[:, :-1], flat[:, :-1])

    def loss(self, features: Tensor, targets: Targets) -> Tensor:
        return cross_entropy(self.flat(features), self.flat_target(targets))


class OneStage(FlatHead):
    def __init__(self, width: int, labels: Labels) -> None:
        super().__init__(width, labels)
        self.classify = nn.Sequential(nn.Dropout(0.3), nn.Linear(width, len(labels.pairs) + 1))

    def flat(self, features: Tensor) -> Tensor:
        logits: Tensor = self.classify(features)
        return logits
