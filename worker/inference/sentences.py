"""Compares photos with the embedded descriptions of crops and causes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.bundle import Language
from schemas.crops import crop_name
from schemas.labels import HEALTHY, View
from schemas.scores import ZeroShotScores
from worker.inference.bundle import Bundle
from worker.inference.embedding import language_part
from worker.inference.readout import Array, log_sum_exp, sigmoid

PREFIX = "sentences."
# SigLIP 2's own factor from a cosine to a logit.
SCALE = 112.67
# Above 1, a cause that nearly fits counts beside the one that fits best. That ranks better.
POOLING = 1.5
# The leads, in logits, that a crop needs over all else and that a plot needs over a leaf.
CROP_MARGIN, PLOT_MARGIN = 1.0, 1.5


@dataclass(frozen=True)
class SentenceVectors:
    # By crop, cause and view (plot, leaf): the mean of those sentences, or zeros where there is none.
    causes: Array
    # By crop: the mean of the sentences that say what it is.
    crops: Array
    others: Array
    # The mean of some healthy photos. Some sentences are near every photo, and measuring from here cancels that.
    healthy_photo: Array

    @classmethod
    def of(cls, bundle: Bundle) -> "SentenceVectors":
        return cls(*(bundle.tensor(PREFIX + field.name).astype(np.float32) for field in fields(cls)))

    def flat(self) -> Array:
        return np.concatenate([self.causes.reshape(-1, self.causes.shape[-1]), self.crops, self.others])

    def tensors(self) -> dict[str, NDArray[Any]]:
        return {PREFIX + name: values.astype(np.float16) for name, values in vars(self).items()}


class Sentences:
    def __init__(self, language: Language, vectors: SentenceVectors) -> None:
        self.language, self.vectors = language, vectors
        self.crops, causes = list(language.descriptions.crops), list(language.descriptions.causes)
        self.crop_numbers = {crop_name(crop): number for number, crop in enumerate(self.crops)}
        self.crop_priors = np.log([crop.weight for crop in language.descriptions.crops.values()])
        self.causes = [cause for cause in causes if cause != HEALTHY]
        healthy = causes.index(HEALTHY)
        is_written = vectors.causes.any(-1, keepdims=True)
        away = ((vectors.causes - vectors.causes[:, healthy, None]) * is_written).sum(2) / is_written.sum(2)
        # For each crop and cause, the direction from healthy to it, over plots and leaves alike.
        self.directions = np.delete(away, healthy, 1)

    def compare(self, embeddings: Array, insured: Sequence[str] = ()) -> list[ZeroShotScores]:
        vectors, language, photos = self.vectors, self.language, language_part(embeddings)
        as_plot, as_leaf = SCALE * np.tensordot(photos, vectors.causes, (1, -1)).max((1, 2)).T
        shows_crop = np.maximum(as_plot, as_leaf) >= SCALE * (photos @ vectors.others.T).max(1) + CROP_MARGIN
        crops = (SCALE * photos @ vectors.crops.T + self.crop_priors).argmax(1)
        for row, crop in enumerate(insured):
            crops[row] = self.crop_numbers.get(crop_name(crop), crops[row])
        causes = SCALE * np.einsum("pw,pcw->pc", photos - vectors.healthy_photo, self.directions[crops])
        causes -= language.midpoint
        score = POOLING * (log_sum_exp(causes / POOLING) - np.log(len(self.causes)))
        return [
            ZeroShotScores(
                View.PLOT if as_plot[row] >= as_leaf[row] + PLOT_MARGIN else View.LEAF,
                self.crops[crops[row]] if shows_crop[row] else None,
                p_damaged,
                {HEALTHY: 0.0} | dict(zip(self.causes, causes[row].tolist(), strict=True)),
            )
            for row, p_damaged in enumerate(sigmoid(score / language.temperature).tolist())
        ]
