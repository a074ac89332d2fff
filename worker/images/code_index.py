"""Finds the stored fingerprint codes that lie near new ones."""

from collections.abc import Sequence
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from worker.images.fingerprint import CODE_WIDTH, COPY_DISTANCE, Floats
from worker.neighbours import exact_index

NEIGHBOURS, ALWAYS_TRIED = 8, 4
# Past those, a neighbour is worth aligning only if it is very near, or much nearer than the crowd behind it.
VERY_NEAR, STANDS_OUT = 30.0, 0.5
CELLS_FROM, CELLS, CELLS_SEARCHED = 100_000, 1024, 12


class CodeIndex:
    def __init__(self) -> None:
        self.index = faiss.IndexIDMap(exact_index(CODE_WIDTH, by_angle=False))

    def add(self, ids: NDArray[np.int64], codes: Floats) -> None:
        self.index.add_with_ids(codes, ids)
        if self.index.ntotal >= CELLS_FROM and isinstance(self.index, faiss.IndexIDMap):
            self._divide_into_cells()

    def _divide_into_cells(self) -> None:
        """Swaps the exact index for an inverted one.

        Copying moves a code far less than a cell is wide, so searching the nearest cells finds it.
        """
        codes, ids = self.index.index.reconstruct_n(), faiss.vector_to_array(self.index.id_map)
        self.index = faiss.index_factory(CODE_WIDTH, f"IVF{CELLS},Flat")
        self.index.cp.max_points_per_centroid, self.index.nprobe = 64, CELLS_SEARCHED
        self.index.train(codes)
        self.index.add_with_ids(codes, ids)

    def _without(self, ids: Sequence[int]) -> Any:
        """faiss's parameters for a search that passes over these photos."""
        if not ids:
            return None
        others = faiss.IDSelectorNot(faiss.IDSelectorBatch(np.array(ids, np.int64)))
        if isinstance(self.index, faiss.IndexIDMap):
            return faiss.SearchParameters(sel=others)
        return faiss.SearchParametersIVF(sel=others, nprobe=CELLS_SEARCHED)

    def candidates(self, ids: list[int], codes: Floats, leave_out: Sequence[int] = ()) -> dict[int, list[int]]:
        """For each given photo, the stored ones that may be the same picture, likeliest first."""
        candidates = {}
        distances, found = self.index.search(codes, NEIGHBOURS + 1, params=self._without(leave_out))
        for own, row, others in zip(ids, distances.tolist(), found.tolist(), strict=True):
            near = [(d, other) for d, other in zip(row, others, strict=True) if other != own and d < COPY_DISTANCE]
            worth = max(VERY_NEAR, STANDS_OUT * row[-1])
            candidates[own] = [other for rank, (d, other) in enumerate(near) if rank < ALWAYS_TRIED or d < worth]
        return candidates
