"""The space in which kernel heads compare photos."""

from dataclasses import dataclass

import numpy as np

from schemas.bundle import Manifest
from worker.inference import siglip
from worker.inference.knn_gate import Floats, unit
from worker.inference.readout import Array

# The mean embedding of the bundle's first training photos.
CENTRE = "centre"
STORED = np.dtype("<f2")
LANGUAGE = slice(-2 * siglip.WIDTH, -siglip.WIDTH)


@dataclass(frozen=True)
class Space:
    centre: Floats
    has_language: bool

    @classmethod
    def of(cls, manifest: Manifest, centre: Array) -> "Space":
        return cls(centre.astype(np.float32), manifest.language is not None)

    @property
    def parts(self) -> list[slice]:
        """The tuned backbone's features; then SigLIP 2's embedding and its middle layer."""
        if not self.has_language:
            return [slice(None)]
        return [slice(-2 * siglip.WIDTH), LANGUAGE, slice(-siglip.WIDTH, None)]

    @property
    def backbones(self) -> list[slice]:
        tuned, *language = self.parts
        return [tuned, slice(tuned.stop, None)] if language else [tuned]

    def place(self, embeddings: Array) -> Floats:
        """Moves embeddings into this space: centred, with every part the same length."""
        centred = embeddings.astype(np.float32) - self.centre
        return np.concatenate([unit(centred[:, part]) for part in self.parts], 1)

    def split(self, vectors: Array) -> list[Floats]:
        """Unit vectors, backbone by backbone, of placed embeddings at any scale."""
        return [unit(vectors[:, backbone]) for backbone in self.backbones]


def language_part(embeddings: Array) -> Floats:
    """The part that can be compared with sentences."""
    return unit(embeddings[:, LANGUAGE])


def from_bytes(stored: bytes) -> Array:
    return np.frombuffer(stored, STORED)
