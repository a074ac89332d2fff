"""Finds the columns of a manifest that name photos, and the file that each cell means."""

import re
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from schemas.labels import normalise
from worker.spreadsheets.cells import is_missing
from worker.spreadsheets.reading import Row, Table
from worker.storage.names import PHOTO_SUFFIXES, is_photo_name

AFTER_PHOTO = "(?:" + "|".join(f"(?<={re.escape(suffix)})" for suffix in PHOTO_SUFFIXES) + ")"
BETWEEN_PHOTOS = re.compile(rf"{AFTER_PHOTO}\s*[;,|\n]\s*|\s*[;,|\s]\s*(?=https?://)", re.IGNORECASE)
# Airtable writes "a.jpg (https://...)".
LINK_AFTER_NAME = re.compile(rf"{AFTER_PHOTO} \(https?://[^)]*\)", re.IGNORECASE)
URL = re.compile(r"https?://[^/?#]*([^?#]*)\??([^#]*)", re.IGNORECASE)
NO_CROP = re.compile(
    r"(^|_)(signatures?|signed|sign|firma|assinatura|sahihi|thumb_?print|finger_?print|consent|passport|selfie|portrait"
    r"|receipt|invoice|documents?|certificate|deed|passbook|licen[cs]e|aadhaa?r|identity|kitambulisho"
    r"|id_(card|front|back|photo|image|picture|scan)|idcard|(national|voter|of|farmers?|farmer_s)_id(?!_number)"
    r"|(photo|picture|image)_of_(the_)?(farmer|respondent|owner))\d*(_|$)"
)
# "Sign of pests" and "Document the damage" are of the crop.
OF_CROP = re.compile(
    r"(^|_)(crops?|lea(f|ves)|plants?|plot|field|damage\w*|loss|pests?|diseases?|drought|flood\w*)(_|$)"
)
QUESTION = re.compile(r".*\w[/-](?=\w)")


class PhotoColumns(NamedTuple):
    judged: list[str]
    # The columns of other images, each with the reason why they are not judged.
    set_aside: dict[str, str]


def photo_columns(table: Table, only: str | None = None) -> PhotoColumns:
    """With `only`, the header that a person gave for photos, no other column is judged."""
    named = [table.columns["photo"]] if "photo" in table.columns else []
    found = named + [h for h in columns_holding(table, _names_a_photo) if not _is_twin(table, h)]
    if only:
        wanted = {normalise(header) for header in (only, *only.split(","))}
        judged = [h for h in table.headers if h in named or {normalise(h), normalise(QUESTION.sub("", h))} & wanted]
        return PhotoColumns(
            judged, {h: f"Its column, {h}, is not the one given for photos." for h in found if h not in judged}
        )
    others = {header: f"Its column, {header}, is not of the crop." for header in found if _is_no_crop(header)}
    return PhotoColumns([header for header in found if header not in others], others)


def photos_in(row: Row, header: str) -> list[str]:
    cell = LINK_AFTER_NAME.sub("", row.cells.get(header, ""))
    return [_file_meant(part) for part in BETWEEN_PHOTOS.split(cell) if not is_missing(part)]


def columns_holding(table: Table, fits: Callable[[str], object]) -> list[str]:
    """The unknown columns of which at least half the cells fit.

    Survey forms name their questions freely, so a column with an unknown header is told by what it holds.
    """
    found = []
    for header in (header for header in table.headers if header not in table.columns.values()):
        cells = (cell for row in table.rows if (cell := row.cells.get(header)) and not is_missing(cell))
        if (sample := list(islice(cells, 200))) and 2 * sum(bool(fits(cell)) for cell in sample) >= len(sample):
            found.append(header)
    return found


def _names_a_photo(cell: str) -> bool:
    return is_photo_name(_file_meant(LINK_AFTER_NAME.sub("", cell)))


def _is_twin(table: Table, header: str) -> bool:
    """Whether a column repeats another's photos.

    KoboToolbox repeats each photo as a URL, and ACRE's tables give each a second name.
    """
    without_url = re.sub(r"(?i)_url( \d+)?$", "", header)
    return (without_url != header and without_url in table.headers) or normalise(header) == "new_name"


def _is_no_crop(header: str) -> bool:
    """By the question's own name, or by its group's where the name is just "photo" or the like."""
    question = normalise(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", QUESTION.sub("", header)))
    words = normalise(header) if re.fullmatch(r"(photo|image|picture|front|back)_?\d*", question) else question
    return bool(NO_CROP.search(words)) and not OF_CROP.search(words)


def _file_meant(cell: str) -> str:
    if not (url := URL.match(cell)):
        return cell.replace("\\", "/").removeprefix("./")
    # Epicollect5 and older KoboToolbox servers put the name in the query.
    paths = [unquote(url[1]), *(value for _, value in parse_qsl(url[2]))]
    path = next(filter(is_photo_name, paths), paths[0])
    return path.rpartition("/")[2].replace("\0", "") or cell
