"""Finds the photo inside a screenshot, a border or a stamped panel.

A frame meets its photo along a straight, sharp line with one flat colour outside it. A sky does not.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Levels = NDArray[np.int16]

# Each line of pixels is judged by this many samples. The differences are in levels of 255.
SAMPLES = 64
FLAT, DISTINCT = 7, 14
# How much of the picture a photo fills at least, each way, and how much of it a panel covers at most.
LEAST_SHARE, MOST_PANEL = 0.2, 0.38
# Compression blurs this many lines at an edge.
MARGIN = 2
CAMERA_SHAPES = np.array([1, 5 / 4, 4 / 3, 3 / 2, 16 / 9])


class Framing(NamedTuple):
    """The photo's box, as left, top, right and bottom in pixels."""

    box: tuple[int, int, int, int]
    # Whether what lies outside hides part of the photo, as against having been added to it.
    hides_photo: bool


def find_framing(image: Image.Image) -> Framing | None:
    grey = image.convert("L")
    box = whole = (0, 0, *grey.size)
    # A frame's sides may show only once its top and bottom are gone, or the other way round.
    for _ in range(2):
        if (inner := _inside_bands(grey, box)) == box:
            break
        box = inner
    if box == whole:
        edge = _shaded_panel(grey)
        if not edge or not _has_writing(grey, edge):
            return None
        return Framing((0, 0, grey.width, edge), _off_shape(*grey.size) <= _off_shape(grey.width, edge + MARGIN))
    left, top, right, bottom = box
    if (left, top, right) != whole[:3]:
        return Framing(box, False)
    # Flood water is flat and has a straight edge too, and must stay in the picture.
    if not _has_writing(grey, bottom):
        return None
    off_shape = _off_shape(*grey.size)
    is_camera_shaped = off_shape < 0.004 and off_shape < _off_shape(right, bottom + MARGIN)
    return Framing(box, is_camera_shaped and bottom >= (1 - MOST_PANEL) * grey.height)


def uncovered(image: Image.Image, framing: Framing) -> Image.Image:
    """The photo at its own shape. What a panel hides is filled with the mirror image of what lies next to it."""
    inside = image.crop(framing.box)
    if not framing.hides_photo:
        return inside
    hidden_rows = image.height - inside.height
    return Image.fromarray(np.pad(np.asarray(inside), ((0, hidden_rows), (0, 0), (0, 0)), "symmetric"))


def _inside_bands(grey: Image.Image, box: tuple[int, int, int, int]) -> tuple[int, int, int, int]:
    left, top, right, bottom = box
    rows = np.asarray(grey.resize((SAMPLES, bottom - top), Image.Resampling.NEAREST, box), np.int16)
    above, below = _bands(rows)
    top, bottom = top + above, bottom - below
    columns = grey.resize((right - left, SAMPLES), Image.Resampling.NEAREST, (left, top, right, bottom))
    before, after = _bands(np.asarray(columns, np.int16).T)
    return left + before, top, right - after, bottom


def _bands(lines: Levels) -> tuple[int, int]:
    """How many of the lines at each end are frame."""
    if min(np.abs(np.diff(lines[end])).clip(0, FLAT).mean() for end in (0, -1)) > FLAT / 2:
        return 0, 0
    colour = np.partition(lines, SAMPLES // 2, axis=1)[:, SAMPLES // 2]
    flatness = (np.abs(lines - colour[:, None]) <= FLAT).mean(axis=1)
    first, last = (_band(lines[::way], colour[::way], flatness[::way]) for way in (1, -1))
    return (first, last) if len(lines) - first - last >= LEAST_SHARE * len(lines) else (0, 0)


def _band(lines: Levels, colour: Levels, flatness: NDArray[np.float64]) -> int:
    """The number of lines before the innermost sharp edge that has mostly flat lines outside it."""
    count = len(lines)
    outer = np.arange(1, int((1 - LEAST_SHARE) * count) - 3)
    is_plain = (
        (flatness[outer] >= 0.95) & (flatness[outer - 1] >= 0.95) & (np.abs(colour[outer] - colour[outer - 1]) <= 4)
    )
    outer = outer[is_plain & (np.cumsum(flatness)[outer] >= 0.6 * (outer + 1))]
    differs = np.abs(lines[outer + 3] - colour[outer, None]) > DISTINCT
    span = SAMPLES - differs.argmax(axis=1) - differs[:, ::-1].argmax(axis=1)
    edges = outer[(differs.sum(axis=1) >= 0.7 * span) & (span >= 0.45 * SAMPLES)]
    for edge in edges[::-1]:
        # Text and buttons have sharp edges too, but flat lines soon follow them, or only flat lines.
        beyond = flatness[edge + 3 : edge + 3 + int(LEAST_SHARE * count)]
        is_frame_again = (beyond >= 0.95) & (np.abs(colour[edge + 3 : edge + 3 + len(beyond)] - colour[edge]) <= 4)
        if is_frame_again.mean() < 0.1 and (flatness[edge + 3 :] < 0.6).sum() >= LEAST_SHARE * count / 2:
            return int(edge) + MARGIN
    return 0


def _shaded_panel(grey: Image.Image) -> int | None:
    """The row at which a see-through panel starts, which darkens or lightens the bottom of the photo."""
    start, end = int((1 - MOST_PANEL) * grey.height), int(0.95 * grey.height)
    if end - start < 12:
        return None
    blocks = np.asarray(grey.resize((32, end - start), Image.Resampling.BOX, (0, start, grey.width, end)), np.float32)
    above, below = (blocks[:-4] + blocks[1:-3]) / 2, (blocks[3:-1] + blocks[4:]) / 2
    shares = np.maximum((below + 4 < 0.75 * above).mean(axis=1), (259 - below < 0.75 * (255 - above)).mean(axis=1))
    return start + int(shares.argmax()) + 1 if shares.max() >= 0.7 else None


def _has_writing(grey: Image.Image, top: int) -> bool:
    """Whether what lies under this row has light letters on a dark ground, or dark on light."""
    panel = np.asarray(grey, np.int16)[top + 2 * MARGIN :]
    if not panel.size:
        return False
    ground = np.median(panel)
    is_ink = panel > max(ground + 60, 150) if ground < 128 else panel < min(ground - 60, 130)
    is_stroke = np.abs(panel[:, 2:] - panel[:, :-2]) > 40
    return bool((is_ink[:, 1:-1] & is_stroke).mean() > 0.002 and is_ink.mean() < 0.35)


def _off_shape(width: int, height: int) -> float:
    """How far a shape is from the nearest that cameras give."""
    return float(np.abs(np.log(CAMERA_SHAPES * min(width, height) / max(width, height))).min())
