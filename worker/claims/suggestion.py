"""What the model suggests for a whole claim. It weighs all the photos, so that a stray one cannot speak for them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from statistics import mean

from schemas.labels import Finding, Outcome, Route, View, is_healthy
from schemas.review import Impression, Label

# Of the photos since damage first showed, this share must show damage.
LASTING_SHARE = 1 / 3
# An impression's score is the mean of this share of the photos, the highest first.
WORST_SHARE = 1 / 3
CAUSES_SHOWN, LEAST_CAUSE_SHARE = 3, 0.15


@dataclass(frozen=True)
class ScoredPhoto:
    id: int
    day: date
    outcome: Outcome
    p_damaged: float
    route: Route | None = None
    view: View | None = None
    crop: str | None = None
    condition: str | None = None
    confidence: float | None = None
    conditions: Mapping[str, float] | None = None
    stage: str | None = None
    extent: int | None = None
    bundle: str = ""


@dataclass(frozen=True)
class Suggestion:
    label: Label
    confidence: float
    photo_ids: frozenset[int]  # Those that show it.


def likeliest_crop(photos: Iterable[ScoredPhoto]) -> str | None:
    """The crop of most of the photos in the main view. Of equals, the first."""
    crops = Counter(photo.crop for photo in _in_main_view(list(photos)) if photo.crop)
    return max(crops, key=crops.__getitem__, default=None)


def suggest(photos: Sequence[ScoredPhoto]) -> Suggestion | None:
    """An answer that a reviewer may agree with, where the photos bear one out."""
    voters, crop = _in_main_view(photos), likeliest_crop(photos)
    answered = [photo for photo in voters if photo.outcome in (Outcome.HEALTHY, Outcome.DAMAGED) and photo.crop == crop]
    if not answered or 2 * len(answered) < len(voters):
        return None
    latest = max(answered, key=lambda photo: (photo.day, photo.id))
    if all(photo.outcome == Outcome.HEALTHY for photo in photos):
        label = Label(finding=Finding.HEALTHY, crop=latest.crop, stage=latest.stage)
        return Suggestion(label, 1 - max(photo.p_damaged for photo in photos), _ids(answered))

    damaged = [photo for photo in answered if photo.outcome == Outcome.DAMAGED]
    if not any(_lasts(damaged, voters, day) for day in {photo.day for photo in damaged}):
        return None
    by_cause = defaultdict(list)
    for photo in damaged:
        by_cause[photo.condition].append(photo)
    showing = max(by_cause.values(), key=_support)
    extent = max((photo.extent for photo in showing if photo.extent is not None), default=None)
    label = Label(
        finding=Finding.DAMAGED, crop=latest.crop, cause=showing[0].condition, stage=latest.stage, extent=extent
    )
    return Suggestion(label, _support(showing) / len(damaged), _ids(showing))


def impression(photos: Sequence[ScoredPhoto]) -> Impression | None:
    """How the photos that were scored from descriptions alone look. It guides a reviewer, and is no answer."""
    described = _in_main_view([photo for photo in photos if photo.route == Route.DESCRIBED])
    if not described:
        return None
    worst = sorted(described, key=lambda photo: -photo.p_damaged)[: math.ceil(WORST_SHARE * len(described))]
    score = mean(photo.p_damaged for photo in worst)
    causes: dict[str, float] = defaultdict(float)
    for photo in worst:
        for cause, chance in (photo.conditions or {}).items():
            causes[cause] += 0 if is_healthy(cause) else chance
    likely = [cause for cause, total in causes.items() if total > LEAST_CAUSE_SHARE * sum(causes.values())]
    likely.sort(key=lambda cause: -causes[cause])
    return Impression(
        photos=len(described),
        crop=likeliest_crop(described),
        score=score,
        possible_causes=likely[:CAUSES_SHOWN] if score >= 0.5 else [],
    )


def _in_main_view(photos: Sequence[ScoredPhoto]) -> Sequence[ScoredPhoto]:
    """The photos that speak for a claim. Close-ups do not, where most of the photos show the whole plot."""
    wider = [photo for photo in photos if photo.view != View.LEAF]
    return wider if 2 * len(wider) > len(photos) else photos


def _lasts(damaged: Sequence[ScoredPhoto], photos: Sequence[ScoredPhoto], since: date) -> bool:
    return sum(one.day >= since for one in damaged) >= LASTING_SHARE * sum(one.day >= since for one in photos)


def _support(photos: Iterable[ScoredPhoto]) -> float:
    return sum(photo.confidence or 0 for photo in photos)


def _ids(photos: Iterable[ScoredPhoto]) -> frozenset[int]:
    return frozenset(photo.id for photo in photos)
