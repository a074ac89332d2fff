"""Whether a photo is good enough to judge, as the network will see it."""

import numpy as np
from PIL import Image

from worker.images.decode import Pixels

# Chosen on the training split, below nearly every photo that people could label.
DARKEST_HIGHLIGHT = 35
BRIGHTEST_SHADOW = 235
LEAST_CONTRAST = 10
LEAST_SHARPNESS = 0.07
# The share of pixels that must carry an edge: a sharp leaf on a plain background has few.
EDGE_SHARE = 0.005


def retake_reason(pixels: Pixels, width: int, height: int) -> str | None:
    """What the farmer should do differently, or None where the photo will do."""
    if min(width, height) < len(pixels) // 2:
        return f"The photo is too small ({width} by {height} pixels). Send the original, not a thumbnail."
    grey = np.asarray(Image.fromarray(pixels).convert("L"))
    shadow, highlight = _quantile(grey, 0.01), _quantile(grey, 0.99)
    if highlight < DARKEST_HIGHLIGHT:
        return "The photo is too dark. Take it again in daylight."
    if shadow > BRIGHTEST_SHADOW:
        return "The photo is too bright. Take it again with the sun behind you."
    if highlight - shadow < LEAST_CONTRAST:
        return "The photo is blank or blurred. Check that nothing covers the lens and take it again."
    if edge_strength(grey) < LEAST_SHARPNESS * (highlight - shadow):
        return "The photo is blurred. Wipe the lens, hold the phone still and take it again."
    return None


def edge_strength(grey: Pixels) -> int:
    g = grey.astype(np.int16)
    laplacian = np.abs(4 * g[1:-1, 1:-1] - g[:-2, 1:-1] - g[2:, 1:-1] - g[1:-1, :-2] - g[1:-1, 2:])
    return _quantile(np.minimum(laplacian, 255).astype(np.uint8), 1 - EDGE_SHARE)


def _quantile(values: Pixels, share: float) -> int:
    return int(np.searchsorted(np.cumsum(Image.fromarray(values).histogram()), share * values.size))
