"""How far a photo lies from the training photos: the kNN gates' measures."""

from functools import cache
from typing import Any, NamedTuple

import faiss
import numpy as np
from numpy.typing import NDArray

from worker.neighbours import exact_index

Floats = NDArray[np.float32]
# How many training photos novelty looks at.
AROUND = 16
# Copies of one training photo are no distance apart.
LEAST_SPREAD = 1e-3
GPU_SCRATCH_BYTES = 128 * 2**20


class Measures(NamedTuple):
    """How far each photo lies from the training photos."""

    distance: Floats
    novelty: Floats


def unit(vectors: NDArray[Any]) -> Floats:
    floats = vectors.astype(np.float32)
    scaled: Floats = floats / np.maximum(np.linalg.norm(floats, axis=1, keepdims=True), 1e-12)
    return scaled


class KnnGate:
    def __init__(self, bank: NDArray[np.int8], neighbours: int, gpu: bool = False) -> None:
        self.neighbours = min(neighbours, len(bank))
        self.index = exact_index(bank.shape[1], by_angle=True)
        # faiss-gpu imports on machines without a GPU too.
        if gpu and faiss.get_num_gpus():
            self.index = faiss.index_cpu_to_gpu(_gpu_resources(), 0, self.index)
        self.index.add(unit(bank))
        # Found as they are needed: all at once would delay the first photo by a second.
        self.bank, self.spread = bank, np.full(len(bank), np.nan, np.float32)

    def measure(self, features: NDArray[Any]) -> Measures:
        """The cosine distance to the k-th nearest training photo, and the novelty.

        Novelty is how far the nearest training photos are, over how far their own nearest are. Studio photos lie
        close together and field photos far apart, and one threshold on this ratio suits both.
        """
        similarity, nearest = self.index.search(unit(features), min(max(AROUND, self.neighbours), len(self.bank)))
        if len(unmet := np.unique(nearest[np.isnan(self.spread[nearest])])):
            around = self.index.search(unit(self.bank[unmet]), min(AROUND + 1, len(self.bank)))[0][:, 1:]
            self.spread[unmet] = mean_distance(around)
        return distance_and_novelty(similarity, self.spread[nearest], self.neighbours)


@cache
def _gpu_resources() -> Any:
    """One set for every bundle. Left alone, faiss reserves up to 1.5 GB of the GPU for each."""
    resources = faiss.StandardGpuResources()
    resources.setTempMemory(GPU_SCRATCH_BYTES)
    return resources


def distance_and_novelty(similarity: Floats, spread: Floats, neighbours: int) -> Measures:
    """The gates' two measures.

    From each photo's similarity to its nearest training photos, nearest first, and those photos' own spread.
    """
    theirs = np.average(spread, 1, _nearness(similarity)).clip(LEAST_SPREAD)
    return Measures(kth_distance(similarity, neighbours), mean_distance(similarity) / theirs)


def kth_distance(similarity: Floats, neighbours: int) -> Floats:
    distance: Floats = 1 - similarity[:, min(neighbours, similarity.shape[1]) - 1]
    return distance


def mean_distance(similarity: Floats) -> Floats:
    distance: Floats = np.average(1 - similarity, 1, _nearness(similarity))
    return distance


def nearest_of(similarity: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Each row's greatest similarities, the greatest first, and their columns."""
    most = min(AROUND, similarity.shape[1])
    columns = np.argpartition(-similarity, most - 1, axis=1)[:, :most]
    columns = np.take_along_axis(columns, np.argsort(-np.take_along_axis(similarity, columns, 1), 1), 1)
    return np.take_along_axis(similarity, columns, 1), columns


def _nearness(similarity: Floats) -> Floats:
    """Weights that fade out at the last neighbour, so that rounding, which swaps neighbours, moves a mean little."""
    weights: Floats = similarity - similarity[:, -1:] + 1e-6
    return weights
