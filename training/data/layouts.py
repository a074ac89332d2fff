"""Finds labelled photos in a table, in class folders, or in an Eyes on the Ground release."""

import json
from collections import Counter
from itertools import islice
from pathlib import Path

from schemas.errors import BadInput, NotFound
from schemas.labels import DAMAGE_CODES, normalise
from training.data.class_folders import add_class_folders
from training.data.class_names import crop_in
from training.data.examples import SPLIT_NAMES, DataSet, Example, unify_spellings
from training.data.files import Finder
from training.data.tables import EOTG_CROP, add_table
from worker.spreadsheets.cells import is_missing
from worker.storage.names import eotg_plot

# Roboflow puts one of these in the folder of each split.
SPLIT_TABLES = ("_classes.csv", "_annotations.csv")
MOST_CLASSES_OF_ONE = 20


def read_data(data: Path, crop: str | None = None) -> DataSet:
    """Reads labelled photos from a table or from folders.

    `crop` names the crop where the data does not: a table without that column, or one folder a condition.
    """
    if not data.exists():
        raise NotFound(f"There is no file or folder {data}.")
    found = DataSet([])
    if data.is_file():
        add_table(found, data, crop)
    elif any((data / "labels").glob("*.json")):
        _add_eotg_release(found, data)
    elif tables := _tables_in(data):
        for table in tables:
            split = "" if table.parent == data else SPLIT_NAMES.get(normalise(table.parent.name), "")
            add_table(found, table, crop or crop_in(data.resolve().name), split)
    else:
        add_class_folders(found, data, crop)
    if not found.examples:
        raise BadInput(f"{data} holds no labelled photo.{found.why_left_out()}")
    found.examples = unify_spellings(found.examples)
    _check_sense(found, data)
    return found


def _tables_in(folder: Path) -> list[Path]:
    """The tables that label a download from Roboflow or Kaggle."""
    of_splits = sorted(
        path for name in SPLIT_TABLES for depth in ("", "*/", "*/*/") for path in folder.glob(depth + name)
    )
    has_classes = any(
        path.is_dir() and any(inner.is_dir() for inner in islice(path.iterdir(), 50)) for path in folder.iterdir()
    )
    return of_splits or ([folder / "train.csv"] if (folder / "train.csv").is_file() and not has_classes else [])


def _check_sense(found: DataSet, data: Path) -> None:
    """Refuses labels that can only come from misreading the layout."""
    photos_of = Counter(example.condition for example in found.examples if example.condition)
    first = ", ".join(sorted(photos_of)[:5])
    if photos_of and all(name.isdecimal() for name in photos_of):
        raise BadInput(f"The classes of {data} are numbers ({first}). Name each, and call the undamaged one healthy.")
    if any(normalise(name) in SPLIT_NAMES for name in photos_of):
        raise BadInput(f"Some classes of {data} are the names of splits ({first}). Give each photo's condition.")
    if len(photos_of) > MOST_CLASSES_OF_ONE and 2 * len(photos_of) > photos_of.total():
        raise BadInput(
            f"{data} has nearly a class for each photo ({first}, ...). Put each condition's photos in one folder."
        )


def _add_eotg_release(found: DataSet, folder: Path) -> None:
    finder = Finder(folder)
    for path in sorted((folder / "labels").glob("[!.]*.json")):
        try:
            (record,) = json.loads(path.read_bytes())
            # Its drought_*, disturbance_* and other growth_* keys are a model's outputs, not labels.
            name, damage, stage, extent, site, crop = (
                "" if is_missing(text := str(record.get(key))) else text
                for key in ("filename", "damage", "growth_stage", "extent", "site_id", "crop_name")
            )
            percent = float(extent) if extent else None
        except (ValueError, TypeError, AttributeError):
            found.left_out["the label file cannot be read"].append(path.name)
            continue
        if photo := finder.add(found, name):
            condition, plot = DAMAGE_CODES.get(normalise(damage), damage), site or eotg_plot(name) or ""
            found.examples.append(Example(photo, crop or EOTG_CROP, condition, stage, percent, plot))
