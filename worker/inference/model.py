"""A bundle ready to score: its runtime, each set of its heads with their gates, and its descriptions."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from schemas.errors import ModelBroken
from schemas.scores import ZeroShotScores
from schemas.settings import Settings
from worker.inference.bank import Bank, pack
from worker.inference.bundle import SEEN, Bundle
from worker.inference.embedding import CENTRE, STORED, Space, from_bytes
from worker.inference.kernel_heads import FIRST, PROGRAMME, KernelHeads
from worker.inference.knn_gate import KnnGate
from worker.inference.readout import ExpertLogits, TriageLogits
from worker.inference.runtimes import Array, expert_inputs, open_runtime
from worker.inference.sentences import Sentences, SentenceVectors

# A photo at each of the bundle's input sizes.
Views = Sequence[Array]
SIGNATURE_WIDTH = 96


@dataclass(frozen=True)
class Outputs:
    """The outputs of all that runs on every photo. The lists follow `Manifest.cascade`."""

    features: Array
    triage: list[TriageLogits]
    # None for an Expert in the networks, which runs on routed photos only.
    expert: list[ExpertLogits | None]

    @property
    def embeddings(self) -> Array:
        """The features as they are kept."""
        return self.features.astype(STORED)


class Model:
    def __init__(self, bundle: Bundle, settings: Settings) -> None:
        # Short hashes of the photos that it learnt from.
        self.seen = bundle.tensor(SEEN)
        self.name, self.manifest = bundle.name, (manifest := bundle.manifest)
        self.runtime = open_runtime(bundle, settings)
        self._open_exact = partial(open_runtime, bundle, settings.model_copy(update={"runtime": "float32"}))
        self.kernel_heads = [
            KernelHeads(bundle, prefix, heads, Space.of(manifest, bundle.tensor(CENTRE)))
            for prefix, heads in ((PROGRAMME, manifest.programme), (FIRST, manifest))
            if heads and heads.kernel
        ]
        self.sentences = Sentences(manifest.language, SentenceVectors.of(bundle)) if manifest.language else None
        if not manifest.kernel:
            bank = Bank.of(bundle).familiar(manifest.labels.others)
            self.knn_gate = KnnGate(bank, manifest.neighbours, self.runtime.on_gpu)

    @cached_property
    def in_float32(self) -> "Model":
        (twin := copy.copy(self)).runtime = self._open_exact()
        return twin

    def run(self, photos: Sequence[Views], kept: Sequence[bytes | None] = ()) -> Outputs:
        """Runs the backbones and the triage heads.

        A photo's `kept` embedding spares the backbones, where no heads are part of the networks.
        """
        in_networks = []
        if self.manifest.kernel:
            features = self._embed(photos, kept or [None] * len(photos))
        else:
            features, damage, stages, crops = self.runtime.triage([views[0] for views in photos])
            in_networks = [(TriageLogits(damage, stages, crops, *self.knn_gate.measure(features)), None)]
        logits = [*(heads.logits(features.astype(STORED)) for heads in self.kernel_heads), *in_networks]
        return Outputs(features, [triage for triage, _ in logits], [expert for _, expert in logits])

    def expert_logits(self, photos: Sequence[Views], outputs: Outputs, heads: int, rows: list[int]) -> ExpertLogits:
        """The Expert's logits for those `rows`, by the set of heads at that place in the cascade."""
        if ready := outputs.expert[heads]:
            return ExpertLogits(*(logits[rows] for logits in ready))
        inputs = expert_inputs(self.manifest, [photos[row][-1] for row in rows], list(outputs.features[rows]))
        return ExpertLogits(*self.runtime.expert(*inputs))

    def zero_shot_scores(self, outputs: Outputs, insured: Sequence[str] = ()) -> Sequence[ZeroShotScores | None]:
        if not self.sentences:
            return [None] * len(outputs.features)
        return self.sentences.compare(outputs.embeddings, insured)

    def check(self) -> None:
        """Runs every network on a blank photo, and raises `ModelBroken` if even that fails."""
        blank = [[np.full((size, size, 3), 128, np.uint8) for size in self.manifest.sizes]]
        try:
            outputs = self.run(blank)
            for place in range(len(self.manifest.cascade)):
                self.expert_logits(blank, outputs, place, [0])
            self.zero_shot_scores(outputs)
        except Exception as error:
            raise ModelBroken(f"Bundle {self.name} fails on every photo ({error}). The photos stay queued.") from error

    def _embed(self, photos: Sequence[Views], kept: Sequence[bytes | None]) -> Array:
        unmet = [views[0] for views, stored in zip(photos, kept, strict=True) if not stored]
        fresh = iter(self.runtime.triage(unmet)[0] if unmet else ())
        return np.stack([from_bytes(stored) if stored else next(fresh).astype(STORED) for stored in kept])


def signatures(features: Array) -> list[bytes]:
    """Short forms of the features, by which the desk finds similar photos."""
    return [row.tobytes() for row in pack(features @ _projection(features.shape[1]))[0]]


@cache
def _projection(width: int) -> Array:
    # RandomState's stream is frozen, so signatures stay comparable across NumPy releases.
    return np.random.RandomState(0).standard_normal((width, SIGNATURE_WIDTH)).astype(np.float32)
