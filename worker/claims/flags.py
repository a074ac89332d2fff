"""Flags send a claim to a person and never decide it. What is unknown raises no flag."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from schemas.crops import crop_name
from schemas.labels import Flag

Place = tuple[float, float]
EARTH_RADIUS_KM = 6371


@dataclass(frozen=True)
class Cover:
    """What was insured."""

    crop: str | None = None
    first_day: date | None = None
    last_day: date | None = None
    plot: Place | None = None


def flags_of(
    cover: Cover, far_km: float, *, reused: bool, days: Iterable[date], places: Iterable[Place], crop: str | None
) -> list[Flag]:
    """The flags of one photo. `days` and `places` hold whatever EXIF and the manifest say about one photo."""
    first_day, last_day = cover.first_day or date.min, cover.last_day or date.max
    raised = {
        Flag.REUSED: reused,
        Flag.OUT_OF_SEASON: any(not first_day <= day <= last_day for day in days),
        Flag.FAR_FROM_PLOT: cover.plot and any(kilometres(cover.plot, place) > far_km for place in places),
        Flag.OTHER_CROP: cover.crop and crop and crop_name(cover.crop) != crop_name(crop),
    }
    return [flag for flag, applies in raised.items() if applies]


def kilometres(one: Place, other: Place) -> float:
    lat_one, lon_one, lat_other, lon_other = map(math.radians, (*one, *other))
    across = math.cos(lat_one) * math.cos(lat_other) * math.sin((lon_other - lon_one) / 2) ** 2
    return 2 * EARTH_RADIUS_KM * math.asin(min(1, math.sqrt(math.sin((lat_other - lat_one) / 2) ** 2 + across)))
