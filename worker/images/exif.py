"""When, where and with what a photo was taken. Whatever is missing or broken is unknown, never an error."""

import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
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
YEAR_FIRST = re.compile(r"((?:19|20)\d\d)\D? ?(\d\d?)\D? ?(\d\d?)(?:\D{0,3}(\d\d?)\D?(\d\d?)(?:\D?(\d\d?))?)?")
XMP_DATE = re.compile(rb"(?:DateTimeOriginal|DateCreated|CreateDate)(?:=[\"']|>)([^\"'<]{8,40})")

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
    return Capture(_taken_at(image), latitude, longitude, _or_unknown(image, _device))


def _or_unknown(image: Image.Image, read: Callable[[Image.Exif], T]) -> T | None:
    try:
        return read(image.getexif())
    except Exception:  # A tag can hold any type, and Pillow parses lazily.
        return None


def _text(value: object) -> str:
    text = value.decode("ascii", "ignore") if isinstance(value, bytes) else str(value or "")
    return "".join(filter(str.isprintable, text)).strip()


def _taken_at(image: Image.Image) -> datetime | None:
    """From the first of the places where cameras and apps write it. The last is when the file was last saved."""
    places: tuple[Callable[[Image.Exif], object], ...] = (
        lambda exif: exif.get_ifd(IFD.Exif).get(Base.DateTimeOriginal) or exif.get(Base.DateTimeOriginal),
        lambda exif: exif.get_ifd(IFD.Exif).get(Base.DateTimeDigitized),
        lambda _: (found := XMP_DATE.search(image.info.get("xmp", b""))) and found[1],
        lambda exif: exif.get_ifd(IFD.GPSInfo).get(GPS.GPSDateStamp),
        lambda exif: exif.get(Base.DateTime),
    )
    moments = (_moment(_text(_or_unknown(image, place))) for place in places)
    return next((moment for moment in moments if moment and moment.year >= FIRST_PLAUSIBLE_YEAR), None)


def _moment(text: str) -> datetime | None:
    """The moment in a text, however it is spelt, unless it could be read in two ways."""
    if not text or len(text) > 60:
        return None
    try:
        if found := YEAR_FIRST.match(text):
            year, month, day, hour, minute, second = (int(part or 0) for part in found.groups())
            if half := re.search(r"([ap])\.?m", text, re.IGNORECASE):
                hour = hour % 12 + 12 * (half[1] in "pP")
            # Some phones write 24:30 for half past midnight.
            return datetime(year, month, day, hour % 24, minute, min(second, 59))
        if re.fullmatch(r"1\d{9}(\d{3})?", text):
            return datetime.fromtimestamp(int(text[:10]), UTC).replace(tzinfo=None)
        return _spelt_otherwise(re.sub(r"^(\d\d):(\d\d):(\d{4})", r"\1/\2/\3", text))
    except (ValueError, OverflowError):
        return None


def _spelt_otherwise(text: str) -> datetime | None:
    from dateutil import parser

    # With two defaults and both orders, a date that is partial or ambiguous comes out differently.
    one, other = (parser.parse(text, default=datetime(n, n, n), ignoretz=True, dayfirst=n == 1) for n in (1, 3))
    moment: datetime | None = one if one == other else None
    return moment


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
