"""Labels as tensors. Each head learns from the rows that carry its label and ignores the rest."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from schemas.bundle import Labels
from training.data.examples import Example
from worker.inference.heads.base import UNKNOWN, Targets


class AllTargets(NamedTuple):
    crop: Tensor
    pair: Tensor
    damaged: Tensor
    stage: Tensor
    extent: Tensor  # 0 to 1, negative where unknown.
    weight: Tensor  # How often to draw the row.

    def take(self, rows: Tensor) -> "AllTargets":
        return AllTargets(*(column[rows] for column in self))

    def to(self, device: torch.device) -> "AllTargets":
        return AllTargets(*(column.to(device) for column in self))

    @property
    def diagnosis(self) -> Targets:
        return Targets(self.crop, self.pair)


def targets_of(examples: Sequence[Example], labels: Labels) -> AllTargets:
    crops = {crop: i for i, crop in enumerate(labels.crops)}
    pairs = {pair: i for i, pair in enumerate(labels.pairs)}
    stages = {stage: i for i, stage in enumerate(labels.stages)}
    kinds = Counter((e.source, e.crop, e.condition) for e in examples)
    rows = [
        (
            UNKNOWN if e.condition and not e.crop else crops.get(e.crop, labels.others),
            pairs.get((e.crop, e.condition), UNKNOWN),
            # A photo of no crop is taught as "not healthy", so the Sentinel too fails towards review.
            _damage_target(e),
            stages.get(e.stage, UNKNOWN),
            -1.0 if e.extent is None else e.extent / 100,
            # Halfway to balance: rare classes and sources are seen more, but not memorised.
            kinds[e.source, e.crop, e.condition] ** -0.5,
        )
        for e in examples
    ]
    return AllTargets(*(torch.tensor(column) for column in zip(*rows, strict=True)))


def _damage_target(example: Example) -> int:
    """What the Sentinel should say. A photo of no crop counts as damaged, so that it is never called healthy."""
    if example.is_no_crop:
        return 1
    return UNKNOWN if example.damaged is None else int(example.damaged)
