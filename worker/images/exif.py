"""When, where and with what a photo was taken. Whatever is missing or broken is unknown, never an error."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

T = TypeVar("T")

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# A phone whose clock was never set reports a year before this.
FIRST_PLAUSIBLE_YEAR = 2005

warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")


@dataclass(frozen=True, slots=True)
class Capture:
    taken_at: datetime | None = None
    latitude: float | None = None
    longitude: float | None = None
    device: str | None = None


def known_place(latitude: float, longitude: float) -> tuple[float, float] | None:
    """The place, if it is a real one. Phones without a fix write 0/0 or (0, 0)."""
    on_earth = abs(latitude) <= 90 and abs(longitude) <= 180
    return (latitude, longitude) if on_earth and (latitude or longitude) else None


def read_orientation(image: Image.Image) -> Image.Transpose | None:
    # Not ImageOps.exif_transpose: it rewrites the EXIF block, which fails on many phones' odd tags.
    return _or_unknown(image, lambda exif: TURNS.get(exif.get(Base.Orientation, 1)))


def read_capture(image: Image.Image) -> Capture:
    latitude, longitude = _or_unknown(image, _place) or (None, None)
    return Capture(_or_unknown(image, _taken_at), latitude, longitude, _or_unknown(image, _device))


def _or_unknown(image: Image.Image, read: Callable[[Image.Exif], T]) -> T | None:
    try:
        return read(image.getexif())
    except Exception:  # A tag can hold any type, and Pillow parses lazily.
        return None


def _text(value: object) -> str:
    text = value.decode("ascii", "ignore") if isinstance(value, bytes) else str(value or "")
    return "".join(filter(str.isprintable, text)).strip()


def _taken_at(exif: Image.Exif) -> datetime | None:
    taken = datetime.strptime(_text(exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal])[:19], "%Y:%m:%d %H:%M:%S")
    return taken if taken.year >= FIRST_PLAUSIBLE_YEAR else None


def _place(exif: Image.Exif) -> tuple[float, float] | None:
    gps = exif.get_ifd(IFD.GPSInfo)

    def degrees(value: int, reference: int, signs: dict[str, int]) -> float:
        size = math.fsum(float(part) / 60**place for place, part in enumerate(gps[value]))
        return size * signs[_text(gps[reference]).upper()]

    return known_place(
        degrees(GPS.GPSLatitude, GPS.GPSLatitudeRef, {"N": 1, "S": -1}),
        degrees(GPS.GPSLongitude, GPS.GPSLongitudeRef, {"E": 1, "W": -1}),
    )


def _device(exif: Image.Exif) -> str | None:
    return f"{_text(exif.get(Base.Make))} {_text(exif.get(Base.Model))}".strip()[:80] or None
