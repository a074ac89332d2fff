"""A data set decoded, checked and split: what every kind of training starts from."""

import json
import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.errors import BadInput
from training.data.examples import DataSet, Example, count_classes
from training.data.pixels import PixelFile, open_examples
from training.data.splitting import assign_splits, groups_of
from worker.images.alignment import same_picture
from worker.images.code_index import CodeIndex
from worker.images.fingerprint import Fingerprint, codes_of
from worker.inference.bundle import short_hash
from worker.progress import track
from worker.spreadsheets.writing import replacing

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prepared:
    """Labelled photos, decoded and split for training. `examples[i]` is row i of each pixel file."""

    examples: list[Example]
    hashes: list[int]
    # Shared by the photos of one plot, and by copies of one picture.
    groups: list[str]
    pixels: dict[int, PixelFile]
    left_out: dict[str, dict[str, object]]

    def rows(self, split: str) -> list[int]:
        return [i for i, example in enumerate(self.examples) if example.split == split]

    def of(self, split: str) -> list[Example]:
        return [example for example in self.examples if example.split == split]

    def seen(self) -> NDArray[np.int64]:
        return np.array([h for h, e in zip(self.hashes, self.examples, strict=True) if e.split != "test"], np.int64)

    def summary(self) -> dict[str, Any]:
        return {
            "photos": dict(Counter(example.split for example in self.examples)),
            "sources": dict(Counter(example.source for example in self.of("train") if example.source)),
            "classes": count_classes(self.of("train")),
            "left_out": self.left_out,
        }


def prepare(data: DataSet, sizes: Sequence[int], work: Path, seed: int, needs_val: bool = True) -> Prepared:
    files = {size: PixelFile(work, size) for size in sizes}
    record = work / "decoded.json"
    if not record.exists():
        with replacing(record) as draft:
            draft.write_text(json.dumps(_decode_all(data.examples, files)))
    decoded = json.loads(record.read_text())

    examples = []
    for example, problem in zip(data.examples, decoded["problems"], strict=True):
        if problem:
            data.left_out[problem].append(example.path.name)
        else:
            examples.append(example)
    for why, names in data.left_out.items():
        if names:
            log.warning("Left out %d (first: %s): %s", len(names), names[0], why)
    splits = assign_splits(examples, decoded["copies"], seed)
    if "train" not in splits or (needs_val and "val" not in splits):
        raise BadInput("Too few usable photos, or too few plots, to keep some for validation. Add more.")
    examples = [replace(example, split=split) for example, split in zip(examples, splits, strict=True)]
    groups = [""] * len(examples)
    for members in groups_of(examples, decoded["copies"]):
        for row in members:
            groups[row] = examples[members[0]].group or str(decoded["hashes"][members[0]])
    return Prepared(examples, decoded["hashes"], groups, files, data.summary_of_left_out())


def _decode_all(examples: Sequence[Example], files: dict[int, PixelFile]) -> dict[str, Any]:
    for file in files.values():
        file.path.write_bytes(b"")
    problems, hashes, fingerprints = [], [], []
    for photo in open_examples(examples, list(files)):
        problems.append(re.split(r"\. | \(", photo.verdict.reason)[0].rstrip(".") if photo.verdict else "")
        if photo.fingerprint and photo.sha256:
            hashes.append(short_hash(photo.sha256))
            fingerprints.append(photo.fingerprint)
            for file, view in zip(files.values(), photo.views, strict=True):
                file.append(view)
    already_split = all(e.split for e in examples) and any(e.split == "val" for e in examples)
    return {"problems": problems, "hashes": hashes, "copies": [] if already_split else _copies(fingerprints)}


def _copies(fingerprints: Sequence[Fingerprint]) -> list[tuple[int, int]]:
    index, codes = CodeIndex(), codes_of([one.code for one in fingerprints])
    index.add(np.arange(len(fingerprints)), codes)
    candidates = index.candidates(list(range(len(fingerprints))), codes)
    pairs = {(min(own, other), max(own, other)) for own, others in candidates.items() for other in others}
    alike = track(sorted(pairs), "Finding copies")
    return [
        (one, other) for one, other in alike if same_picture(fingerprints[one].thumbnail, fingerprints[other].thumbnail)
    ]
