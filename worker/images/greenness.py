"""A photo's greenness, as the green chromatic coordinate: green / (red + green + blue)."""

from worker.images.decode import Pixels

# Every fourth pixel gives the same mean.
STEP = 4


def greenness(pixels: Pixels) -> float:
    """Of the lower two thirds of a usable photo, since the sky takes up the top."""
    red, green, blue = pixels[len(pixels) // 3 :: STEP, ::STEP].sum(axis=(0, 1), dtype=float)
    return round(float(green / max(1, red + green + blue)), 4)
