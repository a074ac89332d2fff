"""The recipe of the starter bundle: python -m training.starter PHOTOS_CSV OUT"""

import logging
import random
import sys
from pathlib import Path

from training.data.examples import DataSet, Example
from training.data.layouts import read_data
from training.far_views import heap, stand
from training.presets import PRESETS
from training.train import Recipe, train
from worker.models.devices import torch_device

CROPS = ("apple", "maize", "grape", "potato", "tomato", "bean")
FIELD_SOURCES = ("plantdoc", "ibean")
FAR_VIEWS = 600
RECIPE = Recipe(PRESETS["fast"], CROPS)


def starter_data(table: Path, scratch: Path) -> DataSet:
    """The public photos without their test split, which holds every whole-plot photo, plus far views as Others."""
    data = read_data(table)
    data.examples = [example for example in data.examples if example.split != "test"]
    training = [example for example in data.examples if example.split == "train"]
    field = [example for example in training if example.source in FIELD_SOURCES]
    scenes = [example.path for example in training if example.is_no_crop]
    scratch.mkdir(parents=True, exist_ok=True)
    for number in range(FAR_VIEWS):
        if not (path := scratch / f"{number}.jpg").exists():
            draw = random.Random(number)
            compose, crop = (stand, "maize") if number % 2 else (heap, draw.choice([*CROPS, "maize", "maize", None]))
            leaves = [example.path for example in field if crop in (None, example.crop)]
            compose(leaves, draw.choice(scenes), draw).save(path, quality=90)
        data.examples.append(Example(path, split="train", source=f"synthetic {'stands' if number % 2 else 'heaps'}"))
    return data


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    photos, out = map(Path, sys.argv[1:])
    train(starter_data(photos, out.with_name("far-views.work")), out, RECIPE, torch_device("auto"))
