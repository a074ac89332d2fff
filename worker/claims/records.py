"""What is loaded about a claim, besides the rows of its tables."""

from datetime import date, datetime
from typing import NamedTuple

from schemas.labels import Outcome, PhotoState, Route, StorageState, View


class ClaimPhoto(NamedTuple):
    """A photo with its current decision. The fields from `sha256` on are None while it has none."""

    id: int
    claim_id: int
    key: str
    presence: StorageState
    state: PhotoState
    error: str | None
    received_at: datetime
    flags: str
    taken_at: datetime | None
    latitude: float | None
    longitude: float | None
    greenness: float | None
    reused: bool
    is_stored: bool
    is_usable: bool
    sha256: str | None
    bundle: str | None
    outcome: Outcome | None
    reason: str | None
    p_damaged: float | None
    crop: str | None
    condition: str | None
    conditions: dict[str, float] | None
    confidence: float | None
    stage: str | None
    extent: int | None
    route: Route | None
    view: View | None
    tau: float | None
    insured_crop: str | None


class ListedRow(NamedTuple):
    """What a manifest says of one photo. `photo_id` is None until the photo is found."""

    claim_id: int
    photo_id: int | None
    date: date | None
    latitude: float | None
    longitude: float | None


class Relation(NamedTuple):
    """Another claim that this one shares a picture, a plot or a history with."""

    other_id: int
    why: str
    needs_ruling: bool
    # When they were split or merged, if they were.
    linked_at: datetime | None = None


class PhotoDay(NamedTuple):
    day: date
    # "taken", "listed" or "received".
    known_as: str


def best_day(taken_at: datetime | None, listed: date | None, received_at: datetime) -> PhotoDay:
    """The best that is known of when a photo was taken: from EXIF, else from a manifest, else its arrival."""
    if taken_at:
        return PhotoDay(taken_at.date(), "taken")
    return PhotoDay(listed, "listed") if listed else PhotoDay(received_at.date(), "received")
