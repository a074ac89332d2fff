"""Labelled embeddings, a row for each photo."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from schemas.bundle import Kernel
from schemas.labels import HEALTHY
from training.data.examples import Example
from worker.inference.bank import pack
from worker.inference.bundle import short_hash
from worker.inference.kernel_heads import KernelBank
from worker.inference.readout import Array

Kinds = list[tuple[str, str, str]]


@dataclass(frozen=True)
class Rows:
    """Labelled embeddings, column by column. Empty labels are unknown. `KernelBank` explains the other columns."""

    codes: NDArray[np.int8]
    crop: Array
    condition: Array
    stage: Array
    extent: Array
    group: Array
    photo: Array
    reviewed: Array
    rehearsed: Array

    @classmethod
    def of(cls, examples: Sequence[Example], placed: Array, photos: Sequence[int], reviewed: bool = False) -> "Rows":
        """Makes rows from labelled photos and their embeddings. A photo without a group is a group of its own."""
        groups = [_number(e.group) if e.group else photo for e, photo in zip(examples, photos, strict=True)]
        return cls(
            pack(placed)[0],
            *_label_columns([(example.crop, example.condition, example.stage) for example in examples]),
            extent=np.array([example.extent for example in examples], np.float32),
            group=np.array(groups, np.int64),
            photo=np.array(photos, np.int64),
            reviewed=np.full(len(examples), reviewed),
            rehearsed=np.full(len(examples), False),
        )

    @classmethod
    def from_bank(cls, bank: KernelBank, kernel: Kernel) -> "Rows":
        crop, condition, stage = _label_columns([kernel.kinds[kind] for kind in bank.kind])
        columns = {name: values for name, values in vars(bank).items() if name != "kind"}
        return cls(crop=crop, condition=condition, stage=stage, **columns)

    def to_bank(self) -> tuple[KernelBank, Kinds]:
        labels = list(zip(self.crop, self.condition, self.stage, strict=True))
        numbers = {kind: number for number, kind in enumerate(sorted(set(labels)))}
        kind = np.array([numbers[label] for label in labels], np.int64)
        bank = KernelBank(self.codes, kind, self.extent, self.group, self.photo, self.reviewed, self.rehearsed)
        return bank, list(numbers)

    def examples(self) -> list[Example]:
        extents = (None if np.isnan(extent) else float(extent) for extent in self.extent)
        return [Example(Path(), *labels) for labels in zip(self.crop, self.condition, self.stage, extents, strict=True)]

    def __len__(self) -> int:
        return len(self.codes)

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def latest_of_each_photo(self) -> "Rows":
        """Keeps each photo's last row, since a later label corrects an earlier one."""
        last = {photo: row for row, photo in enumerate(self.photo.tolist())}
        return self.take(np.array(sorted(last.values()), np.int64))

    def take(self, rows: NDArray[Any]) -> "Rows":
        return Rows(*(values[rows] for values in vars(self).values()))

    @property
    def healthy(self) -> Array:
        found: Array = self.condition == HEALTHY
        return found

    @property
    def damaged(self) -> Array:
        found: Array = (self.condition != "") & ~self.healthy
        return found


def rare_kinds_first(kinds: Sequence[object], most: int, seed: int) -> Array:
    """The numbers, in order, of at most `most` rows: as many of each kind as of any other, where it has them."""
    met: Counter[object] = Counter()
    turn = np.empty(len(kinds))
    for row in np.random.default_rng(seed).permutation(len(kinds)):
        turn[row] = met[kinds[row]]
        met[kinds[row]] += 1
    return np.sort(np.argsort(turn, kind="stable")[:most])


def _label_columns(labels: Kinds) -> tuple[Array, Array, Array]:
    crop, condition, stage = np.array(labels, object).reshape(-1, 3).T
    return crop, condition, stage


def _number(group: str) -> int:
    return short_hash(hashlib.sha256(group.encode(errors="replace")).hexdigest())
