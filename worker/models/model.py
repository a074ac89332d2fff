"""A bundle ready to score: its runtime, its kNN gate and its calibration."""

import copy
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from schemas.scores import Diagnosis, Triage
from schemas.settings import Settings
from worker.models.bank import Bank, pack
from worker.models.bundle import Bundle
from worker.models.readout import read_diagnoses, read_triage
from worker.models.runtimes import Array, expert_inputs, open_runtime

# A photo at each of the bundle's input sizes.
Views = Sequence[Array]
EMBEDDING_WIDTH = 96


class Model:
    def __init__(self, bundle: Bundle, settings: Settings) -> None:
        self.name, self.manifest = bundle.name, bundle.manifest
        self.runtime = open_runtime(bundle, settings)
        self._open_exact = partial(open_runtime, bundle, settings.model_copy(update={"runtime": "float32"}))
        from worker.models.familiarity import Familiarity

        bank = Bank.of(bundle).familiar(self.manifest.labels.others)
        self.familiarity = Familiarity(bank, self.manifest.neighbours, self.runtime.on_gpu)
        # RandomState's stream is frozen, so embeddings stay comparable across NumPy releases.
        self.projection = np.random.RandomState(0).standard_normal((bank.shape[1], EMBEDDING_WIDTH)).astype(np.float32)

    @cached_property
    def in_float32(self) -> "Model":
        (twin := copy.copy(self)).runtime = self._open_exact()
        return twin

    def triage(self, photos: Sequence[Views]) -> tuple[list[Triage], Array]:
        """Each photo's scores, and the features that `diagnose` goes on from."""
        if not photos:
            return [], np.empty((0, len(self.projection)), np.float32)
        features, damage, stages, crops = self.runtime.triage([views[0] for views in photos])
        return read_triage(self.manifest, damage, stages, crops, *self.familiarity.measure(features)), features

    def diagnose(self, photos: Sequence[Views], features: Array, triages: Sequence[Triage]) -> list[Diagnosis]:
        if not photos:
            return []
        crops, pairs, direct, extent = self.expert_logits(photos, features)
        return read_diagnoses(self.manifest, crops, pairs, direct, extent, np.array([t.knn_distance for t in triages]))

    def expert_logits(self, photos: Sequence[Views], features: Array) -> list[Array]:
        return self.runtime.expert(*expert_inputs(self.manifest, [views[-1] for views in photos], list(features)))

    def embeddings(self, features: Array) -> list[bytes]:
        """Short signatures by which the desk finds similar photos."""
        return [row.tobytes() for row in pack(features @ self.projection)[0]]
