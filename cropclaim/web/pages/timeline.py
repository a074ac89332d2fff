"""Places a claim's season on one axis: its photos, its greenness, the reported loss and people's findings."""

from datetime import date
from typing import NamedTuple

from cropclaim.web.pages import words
from schemas.labels import Finding
from schemas.review import ClaimDetail
from worker import clock

FINDINGS = {Finding.HEALTHY: "Found healthy", Finding.RETAKE: "Retake asked", Finding.ESCALATE: "Escalated"}
# At least this much greenness is shown, so that noise does not look like a loss.
LEAST_REACH = 0.04


class Event(NamedTuple):
    x: float
    day: date
    tone: str
    text: str


class Timeline(NamedTuple):
    """Every x and y runs from 0 to 100, with y downwards."""

    first_day: date
    last_day: date
    photos: list[tuple[float, int]]
    events: list[Event]
    plot: list[tuple[float, float]]
    neighbours: list[tuple[float, float]]
    today: float | None


def season_timeline(claim: ClaimDetail, cover_starts: date | None, cover_ends: date | None) -> Timeline | None:
    """None where there is no season to show, as for the photos of a single day."""
    happened = _happened(claim)
    days = [photo.day for photo in claim.photos] + [
        day for day in (cover_starts, cover_ends, claim.loss_reported) if day
    ]
    if len(set(days)) < 2:
        return None
    first, last = min(days), max(days)

    def x_of(day: date) -> float:
        # A finding made long after the season stands at its end.
        return round(min(100, max(0, 100 * (day - first) / (last - first))), 1)

    values = [value for week in claim.greenness for value in (week.plot, week.median) if value is not None]
    lowest, highest = min(values, default=0), max(values, default=0)
    middle, reach = (lowest + highest) / 2, max(LEAST_REACH, highest - lowest)

    def point(monday: date, value: float) -> tuple[float, float]:
        """A week's greenness stands over its first photo."""
        return x_of(min(photo.day for photo in claim.photos if photo.day >= monday)), round(
            50 - 80 * (value - middle) / reach, 1
        )

    today = clock.now().date()
    return Timeline(
        first_day=first,
        last_day=last,
        photos=[(x_of(photo.day), photo.id) for photo in claim.photos],
        events=[Event(x_of(day), day, tone, text) for day, tone, text in happened],
        plot=[point(week.week, week.plot) for week in claim.greenness],
        neighbours=[point(week.week, week.median) for week in claim.greenness if week.median is not None],
        today=x_of(today) if first < today < last else None,
    )


def _happened(claim: ClaimDetail) -> list[tuple[date, str, str]]:
    said = [(appeal.at, "appeal", "Appealed") for appeal in claim.appeals]
    for answer in (answer for answer in claim.answers if not answer.undone_at):
        found = FINDINGS.get(answer.finding) or f"Found {words.losses(answer.losses).lower()}"
        said.append((answer.at, answer.finding, found))
    reported = [(claim.loss_reported, "loss_reported", "Loss reported")] if claim.loss_reported else []
    return sorted(reported + [(at.date(), tone, text) for at, tone, text in sorted(said)], key=lambda event: event[0])
