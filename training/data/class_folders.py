"""Reads photos that are labelled by their folders, under any wrapper and split folders."""

from collections.abc import Sequence
from pathlib import Path

from schemas.crops import crop_name
from schemas.labels import normalise
from training.data.class_names import CROPS, OTHERS, all_start_with_a_crop, crop_in, split_class
from training.data.examples import SPLIT_NAMES, DataSet, Example
from training.data.files import photos_under
from worker.storage.names import eotg_plot

# Folders that say nothing of what is in them.
PLAIN = {
    "data",
    "dataset",
    "datasets",
    "images",
    "image",
    "img",
    "imgs",
    "photos",
    "archive",
    "raw",
    "original",
    "color",
}


def add_class_folders(found: DataSet, folder: Path, crop: str | None) -> None:
    """Takes crop/condition/, Crop___condition/, "crop condition"/ or condition/."""
    placed = []
    for photo in photos_under(folder):
        parts = photo.relative_to(folder).parts[:-1]
        split = next(filter(None, map(_split_named, parts)), "")
        if names := tuple(part for part in parts if not _split_named(part) and normalise(part) not in PLAIN):
            placed.append((photo, split, names))
        else:
            found.left_out["the photo is in no class folder"].append(photo.name)
    wrappers = _wrappers({names for _, _, names in placed})
    classes = {names[len(wrappers) :] for _, _, names in placed} - {()}
    by_crop_name = all_start_with_a_crop({names[0] for names in classes})
    usual_crop = _crop_of_all(wrappers, folder, crop)
    for photo, split, names in placed:
        if own := names[len(wrappers) :]:
            labels = _labels(own, usual_crop, by_crop_name)
            found.examples.append(Example(photo, *labels, group=eotg_plot(photo.name) or "", split=split))
        else:
            found.left_out["the photo is in no class folder"].append(photo.name)


def _split_named(name: str) -> str:
    """The split that a folder such as valid or train_images holds."""
    words = [word for word in normalise(name).split("_") if word not in (*PLAIN, "set")]
    return SPLIT_NAMES.get(words[0], "") if len(words) == 1 else ""


def _wrappers(paths: set[tuple[str, ...]]) -> list[str]:
    """The folders that every photo lies in, above its class."""
    wrappers: list[str] = []
    while (
        paths
        and len(firsts := {path[0] for path in paths}) == 1
        and max(map(len, paths)) > 1
        and "___" not in min(firsts)
    ):
        wrappers.append(firsts.pop())
        paths = {path[1:] for path in paths if len(path) > 1}
    return wrappers


def _crop_of_all(wrappers: Sequence[str], folder: Path, given: str | None) -> str:
    """The crop of classes that name none: a folder that is a crop's name, the given one, or one in a folder's name."""
    above = [*reversed(wrappers), folder.resolve().name]
    if wrappers and crop_name(wrappers[-1]) in CROPS:
        return wrappers[-1]
    return given or next(filter(None, map(crop_in, above)), above[0])


def _labels(names: Sequence[str], crop: str, by_crop_name: bool) -> tuple[str, str]:
    if normalise(names[0]) in OTHERS or normalise(names[-1]) == "background_without_leaves":
        return "", ""
    if whole := next((name for name in names if "___" in name), None):
        return split_class(whole, False)
    if len(names) > 1:
        own, condition = split_class(names[1], True)
        return names[0], condition if crop_name(own) == crop_name(names[0]) else names[1]
    own, condition = split_class(names[0], by_crop_name)
    return own or crop, condition
