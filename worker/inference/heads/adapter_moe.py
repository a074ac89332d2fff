"""AdapterMoE: a router, one squeeze-and-excitation adapter a crop, and a flat DirectHead to fall back on."""

import torch
from torch import Tensor, nn

from schemas.bundle import Labels
from worker.inference.heads.base import Head, Logits, Targets, cross_entropy


class Adapter(nn.Module):
    """One crop's classifier. It has a third of the paper's size, so that six crops fit in the starter bundle."""

    def __init__(self, width: int, conditions: int) -> None:
        super().__init__()
        self.excite = nn.Sequential(nn.Linear(width, width // 16), nn.ReLU(), nn.Linear(width // 16, width))
        self.classify = nn.Sequential(nn.Linear(width, 128), nn.ReLU(), nn.Dropout(0.2), nn.Linear(128, conditions))

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.classify(features * self.excite(features).sigmoid())
        return logits


class AdapterMoE(Head):
    def __init__(self, width: int, labels: Labels) -> None:
        super().__init__(width, labels)
        self.router = nn.Sequential(
            nn.Linear(width, 256), nn.LayerNorm(256), nn.ReLU(), nn.Dropout(0.1), nn.Linear(256, labels.others + 1)
        )
        self.adapters = nn.ModuleList(Adapter(width, len(conditions)) for conditions in labels.crops.values())
        self.direct = nn.Linear(width, len(labels.pairs) + 1)

    def route(self, features: Tensor) -> Tensor:
        logits: Tensor = self.router(features)
        return logits

    def forward(self, features: Tensor) -> Logits:
        pairs = torch.cat([adapter(features) for adapter in self.adapters], 1)
        return Logits(self.route(features), pairs, self.direct(features)[:, :-1])

    def shared_loss(self, features: Tensor, targets: Targets) -> Tensor:
        routing = cross_entropy(self.route(features), targets.crop, smoothing=0.05)
        return routing + cross_entropy(self.direct(features), self.flat_target(targets))

    def loss(self, features: Tensor, targets: Targets) -> Tensor:
        """The loss of the router, the DirectHead and every adapter.

        The parts share no weights, and each adapter sees only its own crop, so one sum trains them apart.
        """
        loss = self.shared_loss(features, targets)
        for adapter, span in zip(self.adapters, self.labels.spans, strict=True):
            own = (targets.pair >= span.start) & (targets.pair < span.stop)
            if own.any():
                loss = loss + cross_entropy(adapter(features[own]), targets.pair[own] - span.start, gamma=2)
        return loss
