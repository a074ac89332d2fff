"""Synthetic photos for tests."""

import io
import zipfile

import numpy as np
from PIL import Image

from cropclaim.demo.drawing import draw_plot


def plot(seed, condition="healthy", crop="maize", **options):
    return draw_plot(900_000 + seed, crop, condition, "flowering", 80, **options)


def texture(seed, size=(320, 240)):
    """Quick to make, sharp, and unlike every other."""
    draw = np.random.default_rng(seed)
    layers = (
        Image.fromarray(draw.integers(0, 256, (n, n, 3), np.uint8)).resize(size, Image.Resampling.BILINEAR)
        for n in (5, 70)
    )
    return saved(Image.blend(*layers, 0.45))


def opened(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


def saved(image, kind="JPEG", **options):
    image.save(file := io.BytesIO(), kind, **{"quality": 92} | options)
    return file.getvalue()


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def zipped(files):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        for name, data in files.items():
            packed.writestr(name, data)
    return archive.getvalue()
