"""Runs a bundle's backbones over labelled photos."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
from more_itertools import chunked

from schemas.settings import Settings
from training.data.prepared import Prepared
from training.heads.rows import Rows
from worker.inference.bank import Bank
from worker.inference.bundle import Bundle
from worker.inference.embedding import CENTRE, STORED, Space
from worker.inference.readout import Array
from worker.inference.runtimes import Runtime, open_runtime
from worker.progress import track
from worker.spreadsheets.writing import replacing

BATCH = 32


class Embedder:
    def __init__(self, bundle: Bundle, settings: Settings) -> None:
        self.bundle, self.settings = bundle, settings

    @cached_property
    def runtime(self) -> Runtime:
        """The networks' runtime. It is opened only when a photo has no kept embedding."""
        return open_runtime(self.bundle, self.settings)

    def embed(self, pixels: Sequence[Array]) -> Array:
        return self.runtime.triage(pixels)[0].astype(STORED)

    def embed_prepared(self, data: Prepared, rows: Sequence[int], work: Path) -> Array:
        """Embeds every prepared photo. Each batch is saved in `work`, so that an interrupted run resumes."""
        pixels, parts = data.pixels[self.bundle.manifest.sizes[0]], []
        for number, some in enumerate(track(list(chunked(rows, BATCH)), "Embedding photos")):
            if not (saved := work / f"embeddings-{number}.npy").exists():
                with replacing(saved) as draft, draft.open("wb") as file:
                    np.save(file, self.embed(list(pixels.read(some))))
            parts.append(np.load(saved))
        return np.concatenate(parts)


def space_of(bundle: Bundle) -> Space:
    manifest = bundle.manifest
    if manifest.kernel or manifest.programme:
        return Space.of(manifest, bundle.tensor(CENTRE))
    bank = Bank.of(bundle)
    return Space.of(manifest, (bank.codes * bank.scale).mean(0))


def rows_of(data: Prepared, chosen: Sequence[int], placed: Array) -> Rows:
    """Embeds labelled photos as rows to fit heads on.

    Photos that must not be parted, because they show one plot or are copies, share a group.
    """
    examples = [replace(data.examples[row], group=data.groups[row]) for row in chosen]
    return Rows.of(examples, placed, [data.hashes[row] for row in chosen])
