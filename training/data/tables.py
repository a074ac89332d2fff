from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from schemas.errors import BadInput
from schemas.labels import DAMAGE_CODES, normalise
from training.data.class_names import OTHERS, all_start_with_a_crop, split_class
from training.data.examples import SPLIT_NAMES, DataSet, Example
from training.data.files import Finder
from worker.spreadsheets.cells import is_missing_text
from worker.spreadsheets.reading import Row, Table, read_table
from worker.storage.names import eotg_plot

"""Reads labelled photos from a table: with a column of conditions, or with a column for each condition."""

COLUMNS = {
    "path": [
        "path",
        "filename",
        "file_name",
        "file",
        "filepath",
        "file_path",
        "photo",
        "image",
        "image_path",
        "image_id",
        "image_name",
        "img",
        "id",
    ],
    "crop": ["crop", "crop_name", "species", "plant"],
    "condition": ["condition", "disease", "cause", "label", "labels", "class", "class_name", "category", "target"],
    "damage": ["damage"],
    "stage": ["stage", "growth_stage"],
    "extent": ["extent"],
    "group": ["group", "plot", "plot_id", "site_id", "claim", "claim_id"],
    "split": ["split"],
    "source": ["source"],
}
EOTG_CROP = "maize"
NUMBERED_NAMES = TypeAdapter(dict[int, str])
TICKS = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}


def add_table(found: DataSet, path: Path, crop: str | None, split: str = "") -> None:
    """`crop` is that of the rows which name none."""
    table = read_table(path, COLUMNS)
    condition_of = _conditions(table, path.parent)
    classes = set(map(condition_of, table.rows)) - {None, ""}
    by_crop_name = all_start_with_a_crop({name for name in classes if name})
    is_coded = "damage" in table.columns and "condition" not in table.columns
    crop = crop or (EOTG_CROP if is_coded else None)
    finder = Finder(path.parent)
    seen: dict[Path, Example] = {}
    for row in table.rows:
        if not table.get(row, "path"):
            found.left_out["the row names no photo"].append(f"line {row.line}")
        elif (condition := condition_of(row)) is None:
            found.left_out["the row ticks no class, or several"].append(f"line {row.line}")
        elif photo := finder.add(found, table.get(row, "path")):
            example = _example(table, row, photo, _crop_and_condition(table, row, condition, crop, by_crop_name), split)
            if (first := seen.setdefault(photo, example)) is not example:
                is_same = all(
                    normalise(getattr(first, one)) == normalise(getattr(example, one)) for one in ("crop", "condition")
                )
                why = "the photo is listed twice" if is_same else "an earlier row labels the photo otherwise"
                found.left_out[why].append(f"line {row.line}")
    found.examples.extend(seen.values())


def _conditions(table: Table, folder: Path) -> Callable[[Row], str | None]:
    """How to read a row's condition. It gives None for a row that has no single one."""
    if "path" in table.columns and "condition" in table.columns:
        name_of = (
            _class_names(folder) if all(_label(table, row, "condition").isdecimal() for row in table.rows[:100]) else {}
        )
        return lambda row: name_of.get(label := _label(table, row, "condition"), label)
    if "path" in table.columns and "damage" in table.columns:
        return lambda row: DAMAGE_CODES.get(normalise(label := _label(table, row, "damage")), label)
    others = (header for header in table.headers if header not in table.columns.values())
    classes = [h for h in others if all(row.cells.get(h, "").casefold() in TICKS for row in table.rows)]
    if "path" not in table.columns or len(classes) < 2:
        raise BadInput(f"{table.name} needs the columns path, crop and condition. It has: {', '.join(table.headers)}.")

    def ticked(row: Row) -> str | None:
        # Roboflow adds a class for the photos that have none.
        own = [name for name in classes if TICKS[row.cells[name].casefold()] and normalise(name) != "unlabeled"]
        return own[0] if len(own) == 1 else None

    return ticked


def _class_names(folder: Path) -> dict[str, str]:
    """The names of numbered classes, which Kaggle puts in a JSON file beside the table."""
    for path in sorted(folder.glob("*.json")):
        with suppress(ValidationError):
            return {str(number): name for number, name in NUMBERED_NAMES.validate_json(path.read_bytes()).items()}
    return {}


def _label(table: Table, row: Row, field: str) -> str:
    return "" if is_missing_text(text := table.get(row, field)) or text.casefold() == "na" else text


def _crop_and_condition(
    table: Table, row: Row, condition: str, crop: str | None, by_crop_name: bool
) -> tuple[str, str]:
    if "crop" in table.columns:
        return _label(table, row, "crop"), condition
    if normalise(condition) in OTHERS and by_crop_name:
        return "", ""
    own, condition = split_class(condition, by_crop_name)
    if not (own := own or crop or ""):
        raise BadInput(f"{table.name} has no crop column. Add one, or name its one crop with --crops.")
    return own, condition


def _example(table: Table, row: Row, photo: Path, labels: tuple[str, str], split: str) -> Example:
    split = _label(table, row, "split") or split
    if split and normalise(split) not in SPLIT_NAMES:
        raise table.error(row, f"split is {split!r}. Use train, val or test.")
    extent = table.number(row, "extent")
    if extent is not None and not 0 <= extent <= 100:
        raise table.error(row, f"extent is {extent:g}. It is a percentage from 0 to 100.")
    stage, group, source = (_label(table, row, field) for field in ("stage", "group", "source"))
    group = group or eotg_plot(photo.name) or ""
    return Example(photo, *labels, stage, extent, group, SPLIT_NAMES.get(normalise(split), ""), source)
