"""A bundle's memory of its training photos: their features, a byte each, with their labels.

The kNN gate measures distance to those of covered crops. `add-crop` rehearses all of them, so it needs no old photos.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from worker.inference.bundle import BANK, Bundle

# An Expert with its own backbone has its own bank, under this prefix.
EXPERT = "expert."


def pack(features: NDArray[Any]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    floats = features.astype(np.float32)
    scale = np.abs(floats).max(1, keepdims=True).clip(1e-12) / 127
    return np.rint(floats / scale).astype(np.int8), scale


@dataclass(frozen=True)
class Bank:
    codes: NDArray[np.int8]
    scale: NDArray[np.float32]
    crop: NDArray[np.int64]
    pair: NDArray[np.int64]
    damaged: NDArray[np.int64]
    # A checksum of the crop's name, which tells Others rows apart if their crop is added later.
    crop_checksum: NDArray[np.int64]

    @classmethod
    def of(cls, bundle: Bundle, prefix: str = "") -> "Bank":
        return cls(*(bundle.tensor(BANK + prefix + field.name) for field in fields(cls)))

    def tensors(self, prefix: str = "") -> dict[str, NDArray[Any]]:
        return {BANK + prefix + name: values for name, values in vars(self).items()}

    def take(self, rows: NDArray[Any]) -> "Bank":
        return Bank(*(values[rows] for values in vars(self).values()))

    def __add__(self, other: "Bank") -> "Bank":
        return Bank(*(np.concatenate([values, getattr(other, name)]) for name, values in vars(self).items()))

    def familiar(self, others: int) -> NDArray[np.int8]:
        codes: NDArray[np.int8] = self.codes[self.crop != others]
        return codes
