"""The recipe of the starter bundle: python -m training.starter PHOTOS_CSV OUT"""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from random import Random

from PIL import Image, ImageEnhance

from training.data.examples import DataSet, Example
from training.data.layouts import read_data
from training.presets import PRESETS
from training.train import Recipe, train
from worker.inference.devices import torch_device

CROPS = ("apple", "maize", "grape", "potato", "tomato", "bean")
FIELD_SOURCES = ("plantdoc", "ibean")
COLLAGES, CANVAS, SIZE = 400, 512, 256
RECIPE = Recipe(PRESETS["fast"], CROPS)


def starter_data(table: Path, scratch: Path) -> DataSet:
    """The public photos without their test split, which holds every whole-plot photo, plus collages as Others."""
    data = read_data(table)
    data.examples = [example for example in data.examples if example.split != "test"]
    training = [example for example in data.examples if example.split == "train"]
    field = [example for example in training if example.source in FIELD_SOURCES]
    scenes = [example.path for example in training if example.is_no_crop]
    scratch.mkdir(parents=True, exist_ok=True)
    for number in range(COLLAGES):
        if not (path := scratch / f"{number}.jpg").exists():
            draw = Random(number)
            crop = draw.choice([*CROPS, "maize", "maize", None])
            leaves = [example.path for example in field if crop in (None, example.crop)]
            collage(leaves, draw.choice(scenes), draw).save(path, quality=90)
        data.examples.append(Example(path, split="train", source="synthetic far views"))
    return data


def collage(leaves: Sequence[Path], scene: Path, draw: Random) -> Image.Image:
    """Close-ups, shrunk and heaped up below a horizon, to teach the router that a mass of leaves is not a leaf."""
    canvas = _opened(scene).resize((CANVAS, CANVAS))
    horizon = draw.choice([0, draw.randint(SIZE // 4, SIZE)])
    nearest, tall = draw.randint(70, 170), draw.uniform(1, 2.5)
    soft_edge = Image.radial_gradient("L").point(lambda radius: max(0, min(255, 4 * (180 - radius))))
    tiles = [_opened(path) for path in draw.sample(leaves, 10)]
    y = horizon - nearest // 4
    while y < CANVAS:
        width = max(24, int(nearest * (0.4 + 0.6 * y / CANVAS)))
        for x in range(-width // 2, CANVAS, width // 3):
            size, angle = (width, int(width * tall)), draw.uniform(-35, 35)
            tile, mask = (part.resize(size).rotate(angle, expand=True) for part in (draw.choice(tiles), soft_edge))
            shaded = ImageEnhance.Brightness(tile).enhance(draw.uniform(0.4, 1.2))
            canvas.paste(shaded, (x + draw.randint(-8, 8), y + draw.randint(-width // 3, width // 3)), mask)
        y += width // 2
    return canvas.resize((SIZE, SIZE), Image.Resampling.LANCZOS)


def _opened(path: Path) -> Image.Image:
    return Image.open(path).convert("RGB")


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    photos, out = map(Path, sys.argv[1:])
    train(starter_data(photos, out.with_name("collages.work")), out, RECIPE, torch_device("auto"))
