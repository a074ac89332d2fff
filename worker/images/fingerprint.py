"""Recognises a picture again after resizing, recompression, mirroring or a crop. Independent of any bundle.

A short code finds candidates among millions; `worker.images.alignment` then compares their thumbnails.
"""

import io
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float32]

SIDE = 64
CODE_WIDTH = 48
# Fitted by training.fingerprint. Stored codes depend on it, so replacing it needs a migration.
PROJECTION = Path(__file__).with_name("fingerprint.safetensors")
# Codes are in units of the change that copying causes, so this squared distance holds for any kind of photo.
COPY_DISTANCE = 350.0

WAVES = np.cos(np.pi * np.outer(np.arange(8), np.arange(SIDE) + 0.5) / SIDE).astype(np.float32) / SIDE
LEVELS = np.arange(256, dtype=np.float32)


@dataclass(frozen=True, slots=True)
class Fingerprint:
    code: bytes
    thumbnail: bytes


def fingerprint(image: Image.Image, visible: float = 1.0) -> Fingerprint:
    """Where a panel hides the bottom of the photo, the thumbnail has only the `visible` share of its rows."""
    small = shrink(image)
    thumbnail = io.BytesIO()
    small.getchannel(0).crop((0, 0, SIDE, int(visible * SIDE))).save(thumbnail, "JPEG", quality=85, optimize=True)
    projection = _projection()
    code = (describe(small) - projection["mean"]) @ projection["matrix"]
    return Fingerprint(code.astype("<f2").tobytes(), thumbnail.getvalue())


def codes_of(stored: list[bytes]) -> Floats:
    return np.frombuffer(b"".join(stored), "<f2").reshape(-1, CODE_WIDTH).astype(np.float32)


def shrink(image: Image.Image) -> Image.Image:
    return image.resize((SIDE, SIDE), Image.Resampling.BILINEAR).convert("YCbCr")


def describe(small: Image.Image) -> Floats:
    """Measures a picture's layout, colour and texture, each unchanged by mirroring."""
    planes = np.asarray(small, np.float32).transpose(2, 0, 1)
    layout = WAVES @ planes @ WAVES.T
    # Mirroring flips the sign of odd horizontal waves. Two of them multiplied keep theirs.
    odd = layout[:, :3, 1:4:2].ravel()
    products = np.outer(odd, odd)[np.triu_indices(len(odd))]
    shares = np.cumsum(np.reshape(small.histogram(), (3, 256)), 1) / SIDE**2
    quantiles = [np.interp(np.linspace(0.03, 0.97, 16), share, LEVELS) for share in shares]
    centred = (planes - planes.mean((1, 2), keepdims=True)).reshape(3, -1)
    edges = [np.abs(np.diff(planes, axis=axis, append=planes.take([-1], axis))) for axis in (1, 2)]
    parts: list[NDArray[Any]] = [
        layout[:, :, ::2],
        _signed_root(products),
        np.array(quantiles),
        _signed_root(centred @ centred.T / SIDE**2),
        *((WAVES[:4] @ edge @ WAVES[:4:2].T) for edge in edges),
    ]
    return np.concatenate([part.ravel() for part in parts], dtype=np.float32)


def _signed_root(values: NDArray[Any]) -> Floats:
    roots: Floats = np.sign(values) * np.sqrt(np.abs(values))
    return roots


@cache
def _projection() -> dict[str, Floats]:
    return safetensors.numpy.load_file(PROJECTION)
