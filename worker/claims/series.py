"""The rule that judges a plot's photos as a series, so that lasting damage counts and one odd photo does not."""

import math
from collections.abc import Sequence
from datetime import date
from itertools import accumulate, pairwise

from schemas.labels import Outcome, Route
from schemas.reasons import Reason
from worker.claims.suggestion import ScoredPhoto

# With no more photos than this there is no series, and the worst one speaks for the claim.
SHORTEST_SERIES = 4
# Damage lasts if it shows over this share of the photos in a row. A share, so that more photos give no more chances.
LASTING_SHARE = 1 / 4
# The share of a claim's photos that may be blurred, and the share that the model may not know.
MOST_UNJUDGED = 1 / 5
FEWEST_IN_A_SEASON = 3
# The longest gap in a season's photos, in units of the time between two.
LONGEST_GAP = 3
# A claim that is likelier damaged than not is never cleared, and no photo is compared with a higher tau.
HIGHEST_TAU = 0.5


def is_judged(photo: ScoredPhoto) -> bool:
    """Whether the model has learnt from photos like this one."""
    return photo.outcome != Outcome.UNRECOGNISED and photo.route != Route.DESCRIBED


def series_score(photos: Sequence[ScoredPhoto]) -> float:
    """The score of the worst stretch of photos, given in order.

    The highest photo counts only as the second highest. The last counts in full, since no later one can show it odd.
    """
    described = [photo for photo in photos if photo.route == Route.DESCRIBED]
    scores = [photo.p_damaged for photo in list(filter(is_judged, photos)) or described or photos]
    if len(scores) < SHORTEST_SERIES:
        return max(scores)
    second_highest, length = sorted(scores)[-2], max(2, math.ceil(LASTING_SHARE * len(scores)))
    sums = [0.0, *accumulate(_log_odds(min(score, second_highest)) for score in scores)]
    worst = max(later - earlier for earlier, later in zip(sums, sums[length:], strict=False)) / length
    # Rounded, so that equal photos give their own score exactly.
    return max(round(1 / (1 + math.exp(-worst)), 9), scores[-1])


def unknown_to_model(photos: Sequence[ScoredPhoto]) -> Reason | None:
    """Why the model cannot speak for these photos, given in order, if it cannot.

    A ruined field looks like nothing that it has learnt from, so it must know the last photo, and one of any two.
    """
    unknown = [photo for photo in photos if not is_judged(photo)]
    if not unknown:
        return None
    lasts = not is_judged(photos[-1]) or any(not (is_judged(one) or is_judged(then)) for one, then in pairwise(photos))
    if not lasts and len(unknown) <= MOST_UNJUDGED * len(photos):
        return None
    return Reason.UNRECOGNISED if any(photo.outcome == Outcome.UNRECOGNISED for photo in unknown) else Reason.UNCERTAIN


def audit_score(photos: Sequence[ScoredPhoto]) -> float:
    """The score that a certificate counts: 1 where these photos would go to a person under any tau."""
    is_damaged = any(photo.outcome == Outcome.DAMAGED and photo.p_damaged >= HIGHEST_TAU for photo in photos)
    return 1.0 if is_damaged or unknown_to_model(photos) else series_score(photos)


def covers_season(days: Sequence[date], last_day: date, photo_days: int) -> bool:
    """Whether there are enough photos, with no long gap among them or before the season's end. `days` are in order."""
    gaps = ((min(later, last_day) - earlier).days for earlier, later in pairwise([*days, last_day]))
    return len(days) >= FEWEST_IN_A_SEASON and all(gap <= LONGEST_GAP * photo_days for gap in gaps)


def _log_odds(score: float) -> float:
    bounded = min(max(score, 1e-6), 1 - 1e-6)
    return math.log(bounded / (1 - bounded))
