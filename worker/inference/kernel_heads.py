"""A Sentinel, a router and adapters that score a photo by its likeness to each labelled photo in their bank.

They are kernel ridge regressions, so fitting them is a few matrix solves, and needs neither photos nor torch.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.bundle import Heads, Labels
from worker.inference.bundle import Bundle
from worker.inference.embedding import Space
from worker.inference.knn_gate import Floats, distance_and_novelty, nearest_of
from worker.inference.readout import Array, ExpertLogits, TriageLogits, log_odds

# The prefixes of their tensors: of the heads that a bundle was made with, and of a programme's.
FIRST, PROGRAMME = "kernel.", "programme."


@dataclass(frozen=True)
class KernelBank:
    """The labelled photos, a row each."""

    codes: NDArray[np.int8]  # Embeddings, as `Space.place` gives them.
    kind: NDArray[np.int64]
    extent: Floats  # NaN where unknown.
    group: NDArray[np.int64]
    photo: NDArray[np.int64]  # A short hash.
    reviewed: NDArray[np.bool_]
    # Copied from the bundle's first heads, so that what they knew is kept.
    rehearsed: NDArray[np.bool_]


@dataclass(frozen=True)
class KernelWeights:
    weights: Floats  # By backbone, row of the bank and output.
    bias: Floats
    # The rows that the gates measure distance to, and how far each is from its own neighbours.
    familiar: NDArray[np.int64]
    spread: Floats


def to_tensors(prefix: str, *parts: KernelBank | KernelWeights) -> dict[str, NDArray[Any]]:
    return {prefix + name: np.ascontiguousarray(values) for part in parts for name, values in vars(part).items()}


def load_bank(bundle: Bundle, prefix: str) -> KernelBank:
    return KernelBank(*(bundle.tensor(prefix + field.name) for field in fields(KernelBank)))


def kernel_weights(similarity: Floats, sharpness: float) -> Floats:
    weights: Floats = np.exp(np.float32(sharpness) * (similarity - 1))
    return weights


def gate_similarity(similarities: list[Floats]) -> Floats:
    mean: Floats = sum(similarities[1:], similarities[0]) / np.float32(len(similarities))
    return mean


def to_logits(labels: Labels, outputs: Array, distance: Array, novelty: Array) -> tuple[TriageLogits, ExpertLogits]:
    """Splits a regression's outputs among the heads.

    The outputs are damage, extent, the stages, the crops with Others, and the pairs.
    """
    ends = np.cumsum([1, 1, max(1, len(labels.stages)), labels.others + 1])
    damage, extent, stages, crops, pairs = np.split(outputs, ends, axis=1)
    triage = TriageLogits(damage[:, 0], stages, crops, distance, novelty)
    return triage, ExpertLogits(crops, pairs, pairs, log_odds(extent[:, 0].astype(np.float64)))


def predict(
    labels: Labels, fitted: KernelWeights, similarities: list[Floats], sharpness: list[float], neighbours: int
) -> tuple[TriageLogits, ExpertLogits]:
    """The heads' logits, from some photos' similarity to each row of the bank, backbone by backbone."""
    terms = zip(similarities, sharpness, fitted.weights, strict=True)
    outputs = fitted.bias + sum(kernel_weights(similarity, sharp) @ weights for similarity, sharp, weights in terms)
    similarity, nearest = nearest_of(gate_similarity(similarities)[:, fitted.familiar])
    return to_logits(labels, outputs, *distance_and_novelty(similarity, fitted.spread[nearest], neighbours))


class KernelHeads:
    def __init__(self, bundle: Bundle, prefix: str, heads: Heads, space: Space) -> None:
        assert heads.kernel is not None
        self.heads, self.sharpness, self.space = heads, heads.kernel.sharpness, space
        self.bank = space.split(bundle.tensor(prefix + "codes"))
        self.fitted = KernelWeights(*(bundle.tensor(prefix + field.name) for field in fields(KernelWeights)))

    def logits(self, embeddings: Array) -> tuple[TriageLogits, ExpertLogits]:
        vectors = self.space.split(self.space.place(embeddings))
        similarities = [own @ bank.T for own, bank in zip(vectors, self.bank, strict=True)]
        return predict(self.heads.labels, self.fitted, similarities, self.sharpness, self.heads.neighbours)
