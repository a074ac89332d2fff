"""Fits the projection behind reuse codes: python -m training.fingerprint PHOTOS_CSV

It keeps the directions in which photos differ from each other most, and from their own copies least.
"""

import io
import itertools
import random
import sys
from pathlib import Path

import numpy as np
import safetensors.numpy
import scipy.linalg
from PIL import Image

from training.data.layouts import read_data
from worker.images.decode import decode
from worker.images.fingerprint import CODE_WIDTH, PROJECTION, describe, shrink

EDITS = ("resize", "recompress", "mirror", "crop")


def edited_copy(image: Image.Image, edits: tuple[str, ...], draw: random.Random) -> bytes:
    """Edits a photo as somebody might to pass it off as another."""
    if "crop" in edits:
        width, height = image.size
        across, down = draw.choice([(0.1, 0.1), (0.1, 0.1), (0.1, 0), (0, 0.1), (0.05, 0.05), (0.2, 0.2)])
        left, top = (cut * (draw.choice([0, 0.5, 1, draw.random()]) if cut < 0.2 else 0.5) for cut in (across, down))
        box = (left * width, top * height, (1 + left - across) * width, (1 + top - down) * height)
        image = image.crop(box)
    if "mirror" in edits:
        image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    if "resize" in edits:
        scale = draw.uniform(0.6, 0.9)
        image = image.resize((round(image.width * scale), round(image.height * scale)))
    saved = io.BytesIO()
    image.save(saved, "JPEG", quality=draw.randint(35, 75) if "recompress" in edits else 90)
    return saved.getvalue()


def under_a_sky(image: Image.Image, draw: random.Random) -> Image.Image:
    """Adds a sky to a close-up.

    Most claim photos have a bright sky, which a crop changes far more than it changes a close-up.
    """
    steps = np.random.default_rng(draw.getrandbits(32)).normal(0, draw.uniform(0.002, 0.03), image.width)
    skyline = image.height * (draw.uniform(0.05, 0.5) + np.cumsum(steps - steps.mean()) / 2)
    red = draw.uniform(120, 255)
    zenith = np.array([red, red + draw.uniform(0.2, 0.6) * (255 - red), draw.uniform(max(red, 220), 255)])
    down = np.arange(image.height)[:, None]
    sky = zenith + (250 - zenith) * np.minimum(1, down / max(1, skyline.mean()))[..., None] * draw.random()
    ground = np.asarray(image) * draw.uniform(0.5, 1)
    return Image.fromarray(np.where((down < skyline)[..., None], sky, ground).astype(np.uint8))


def fit_projection(paths: list[Path], seed: int = 0) -> dict[str, np.ndarray]:
    draw = random.Random(seed)
    originals, changes = [], []
    for path, has_sky in itertools.product(paths, (False, True)):
        image = decode(path.read_bytes(), 224).image
        image = under_a_sky(image, draw) if has_sky else image
        originals.append(describe(shrink(image)))
        for _ in range(2):
            edits = ("crop", *(edit for edit in EDITS if draw.random() < 0.5))
            changes.append(describe(shrink(decode(edited_copy(image, edits, draw), 224).image)) - originals[-1])
    within = np.array(changes, np.float64).T @ np.array(changes) / len(changes)
    within += 0.02 * np.diag(np.diag(within)) + 1e-6 * np.eye(len(within))
    _, directions = scipy.linalg.eigh(np.cov(np.array(originals).T), within)
    matrix = np.ascontiguousarray(directions[:, ::-1][:, :CODE_WIDTH], np.float32)
    return {"mean": np.mean(originals, 0), "matrix": matrix}


if __name__ == "__main__":
    training = [example for example in read_data(Path(sys.argv[1])).examples if example.split == "train"]
    # Studio photos would otherwise outnumber the field photos that claims resemble.
    chosen = [e.path for i, e in enumerate(training) if e.source != "plantvillage" or i % 8 == 0]
    safetensors.numpy.save_file(fit_projection(chosen), PROJECTION)
