"""Finds labelled photos in a table, in class folders, or in an Eyes on the Ground release."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from schemas.errors import BadInput, NotFound
from schemas.labels import DAMAGE_CODES, normalise
from training.data.examples import SPLITS, DataSet, Example, unify_spellings
from worker.spreadsheets.reading import Row, Table, is_missing, read_table
from worker.storage.names import comparable, eotg_plot, file_name, is_litter, is_photo_name

COLUMNS = {
    "path": ["path", "filename", "file_name", "file", "filepath", "file_path", "photo", "image", "image_path"],
    "crop": ["crop", "crop_name", "species", "plant"],
    "condition": ["condition", "disease", "cause", "label", "class"],
    "damage": ["damage"],
    "stage": ["stage", "growth_stage"],
    "extent": ["extent"],
    "group": ["group", "plot", "plot_id", "site_id", "claim", "claim_id"],
    "split": ["split"],
    "source": ["source"],
}
SPLIT_NAMES = {name: name for name in SPLITS} | {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "testing": "test",
}
OTHERS_FOLDERS = {"others", "other", "background", "background_without_leaves", "nonplant", "non_plant"}
EOTG_CROP = "maize"


def read_data(data: Path, crop: str | None = None) -> DataSet:
    """Reads labelled photos from a table or from folders.

    `crop` names the crop where the data does not: a table without that column, or one folder a condition.
    """
    if not data.exists():
        raise NotFound(f"There is no file or folder {data}.")
    found = DataSet([])
    if data.is_file():
        _add_table(found, data, crop)
    elif any((data / "labels").glob("*.json")):
        _add_eotg_release(found, data)
    else:
        _add_class_folders(found, data, crop)
    if not found.examples:
        raise BadInput(f"{data} holds no labelled photo.{found.why_left_out()}")
    found.examples = unify_spellings(found.examples)
    return found


def _photos_under(folder: Path) -> Iterator[Path]:
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(f for f in folders if not is_litter(f) and os.path.realpath(Path(parent, f)) not in seen)
        yield from (Path(parent, name) for name in sorted(files) if is_photo_name(name) and not is_litter(name))


class _Finder:
    """Finds the file that a table's row means.

    Tables often give a bare file name, or a path as another operating system spells it.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.by_name = cache(self._index)

    def _index(self) -> dict[str, list[Path]]:
        index = defaultdict(list)
        for path in _photos_under(self.folder):
            index[file_name(path.name)].append(path)
        return index

    def add(self, found: DataSet, written: str) -> Path | None:
        if os.path.isfile(path := self.folder / written):  # noqa: PTH113 (Path.is_file raises on an overlong name)
            return path
        tail = "/" + comparable(written).removeprefix("./")
        matches = [
            p for p in self.by_name().get(file_name(written), []) if comparable(str(p.absolute())).endswith(tail)
        ]
        if len(matches) == 1:
            return matches[0]
        found.left_out["several files have this name" if matches else "the file is missing"].append(written)
        return None


def _add_table(found: DataSet, path: Path, crop: str | None) -> None:
    table = read_table(path, COLUMNS)
    if "path" not in table.columns or not {"condition", "damage"} & set(table.columns):
        raise BadInput(f"{table.name} needs the columns path, crop and condition. It has: {', '.join(table.headers)}.")
    coded = "condition" not in table.columns
    if "crop" not in table.columns and not (crop := crop or (EOTG_CROP if coded else None)):
        raise BadInput(f"{table.name} has no crop column. Add one, or name its one crop with --crops.")
    finder = _Finder(path.parent)
    seen: dict[Path, Example] = {}
    for row in table.rows:
        if not table.get(row, "path"):
            found.left_out["the row names no photo"].append(f"line {row.line}")
        elif photo := finder.add(found, table.get(row, "path")):
            example = _example(table, row, photo, crop or "", coded)
            if seen.setdefault(photo, example) is not example:
                first = seen[photo]
                same = (normalise(first.crop), normalise(first.condition)) == (
                    normalise(example.crop),
                    normalise(example.condition),
                )
                why = "the photo is listed twice" if same else "an earlier row labels the photo otherwise"
                found.left_out[why].append(f"line {row.line}")
    found.examples.extend(seen.values())


def _example(table: Table, row: Row, photo: Path, crop: str, coded: bool) -> Example:
    def label(field: str) -> str:
        return "" if is_missing(text := table.get(row, field)) else text

    split = label("split")
    if split and normalise(split) not in SPLIT_NAMES:
        raise table.error(row, f"split is {split!r}. Use train, val or test.")
    extent = table.number(row, "extent")
    if extent is not None and not 0 <= extent <= 100:
        raise table.error(row, f"extent is {extent:g}. It is a percentage from 0 to 100.")
    return Example(
        photo,
        label("crop") if "crop" in table.columns else crop,
        DAMAGE_CODES.get(normalise(label("damage")), label("damage")) if coded else label("condition"),
        label("stage"),
        extent,
        label("group") or eotg_plot(photo.name) or "",
        SPLIT_NAMES.get(normalise(split), ""),
        label("source"),
    )


def _add_eotg_release(found: DataSet, folder: Path) -> None:
    finder = _Finder(folder)
    for path in sorted((folder / "labels").glob("[!.]*.json")):
        try:
            (record,) = json.loads(path.read_bytes())
            # Its drought_*, disturbance_* and other growth_* keys are a model's outputs, not labels.
            name, damage, stage, extent, site, crop = (
                "" if is_missing(text := str(record.get(key))) or text == "None" else text
                for key in ("filename", "damage", "growth_stage", "extent", "site_id", "crop_name")
            )
            percent = float(extent) if extent else None
        except (ValueError, TypeError, AttributeError):
            found.left_out["the label file cannot be read"].append(path.name)
            continue
        if photo := finder.add(found, name):
            condition, plot = DAMAGE_CODES.get(normalise(damage), damage), site or eotg_plot(name) or ""
            found.examples.append(Example(photo, crop or EOTG_CROP, condition, stage, percent, plot))


def _add_class_folders(found: DataSet, folder: Path, crop: str | None) -> None:
    """Adds photos that are labelled by their folders.

    Takes crop/condition/, Crop___condition/ or condition/, each with or without a split folder above.
    """
    for photo in _photos_under(folder):
        parts = list(photo.relative_to(folder).parts[:-1])
        split = SPLIT_NAMES[normalise(parts.pop(0))] if parts and normalise(parts[0]) in SPLIT_NAMES else ""
        if not parts:
            found.left_out["the photo is in no class folder"].append(photo.name)
            continue
        names = [*parts[0].split("___", 1), *parts[1:]]
        if normalise(names[0]) in OTHERS_FOLDERS:
            names = ["", ""]
        elif len(names) == 1:
            names.insert(0, crop or folder.resolve().name)
        found.examples.append(Example(photo, names[0], names[1], group=eotg_plot(photo.name) or "", split=split))
