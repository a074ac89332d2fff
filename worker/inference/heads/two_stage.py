"""A classifier of the crop, then one classifier of the condition for each crop."""

import torch
from torch import Tensor, nn

from schemas.bundle import Labels
from worker.inference.heads.base import Head, Logits, Targets, cross_entropy


class TwoStage(Head):
    pair_crop: Tensor

    def __init__(self, width: int, labels: Labels) -> None:
        super().__init__(width, labels)
        crops = [labels.crop_names.index(crop) for crop, _ in labels.pairs]
        self.register_buffer("pair_crop", torch.tensor(crops), persistent=False)
        self.dropout = nn.Dropout(0.3)
        self.crops = nn.Linear(width, labels.others + 1)
        # Each crop's rows of this layer are trained on that crop's photos alone.
        self.conditions = nn.Linear(width, len(labels.pairs))

    def forward(self, features: Tensor) -> Logits:
        pairs = self.conditions(features := self.dropout(features))
        return Logits(self.crops(features), pairs, pairs)

    def loss(self, features: Tensor, targets: Targets) -> Tensor:
        logits = self.forward(features)
        own = logits.pairs.masked_fill(self.pair_crop != targets.crop[:, None], -1e4)
        return cross_entropy(logits.crops, targets.crop) + cross_entropy(own, targets.pair)
