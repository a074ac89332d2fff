"""How far a photo lies from the training photos: the kNN gates' measures."""

from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from worker.neighbours import exact_index

Floats = NDArray[np.float32]
# Copies of one training photo are no distance apart.
LEAST_SPREAD = 1e-3


def unit(vectors: NDArray[Any]) -> Floats:
    floats = vectors.astype(np.float32)
    scaled: Floats = floats / np.maximum(np.linalg.norm(floats, axis=1, keepdims=True), 1e-12)
    return scaled


class Familiarity:
    def __init__(self, bank: NDArray[np.int8], neighbours: int, gpu: bool = False) -> None:
        self.neighbours = min(neighbours, len(bank))
        self.index = exact_index(bank.shape[1], by_angle=True)
        # faiss-gpu imports on machines without a GPU too.
        if gpu and faiss.get_num_gpus():
            self.resources = faiss.StandardGpuResources()
            self.index = faiss.index_cpu_to_gpu(self.resources, 0, self.index)
        self.index.add(unit(bank))
        # Found as they are needed: all at once would delay the first photo by a second.
        self.bank, self.spread = bank, np.full(len(bank), np.nan, np.float32)

    def measure(self, features: NDArray[Any]) -> tuple[Floats, Floats]:
        """The cosine distance to the k-th nearest training photo, and the novelty.

        Novelty is how far the nearest training photos are, over how far their own nearest are. Studio photos lie
        close together and field photos far apart, and one threshold on this ratio suits both.
        """
        similarity, nearest = self.index.search(unit(features), self.neighbours)
        if len(unmet := np.unique(nearest[np.isnan(self.spread[nearest])])):
            around, _ = self.index.search(unit(self.bank[unmet]), min(self.neighbours + 1, len(self.bank)))
            self.spread[unmet] = (1 - around[:, 1:]).sum(1) / self.neighbours
        return 1 - similarity[:, -1], (1 - similarity).mean(1) / self.spread[nearest].mean(1).clip(LEAST_SPREAD)
