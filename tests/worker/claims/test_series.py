from datetime import date, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from schemas.labels import Outcome
from worker.claims.series import covers_season, series_score, unknown_to_model
from worker.claims.suggestion import ScoredPhoto

START = date(2027, 3, 1)


def photos(scores):
    """None stands for a photo that the model does not recognise."""
    return [
        ScoredPhoto(i, START, Outcome.UNRECOGNISED if p is None else Outcome.UNCERTAIN, p or 0)
        for i, p in enumerate(scores)
    ]


def test_lasting_damage_counts_and_one_odd_photo_does_not():
    assert series_score(photos([0.1] * 4 + [0.9] + [0.1] * 5)) == 0.1
    assert series_score(photos([0.1] * 3 + [0.9] * 3 + [0.1] * 4)) == 0.9
    assert series_score(photos([0.1] * 9 + [0.9])) == 0.9


def test_more_photos_do_not_raise_a_healthy_plots_score():
    draw = np.random.default_rng(0)
    means = [np.mean([series_score(photos(expit(draw.normal(-3, 1, n)))) for _ in range(2000)]) for n in (3, 10, 40)]
    assert means == sorted(means, reverse=True)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30), st.data())
def test_a_worse_photo_never_lowers_the_score(scores, data):
    worse = list(scores)
    worse[data.draw(st.integers(0, len(scores) - 1))] = 1
    assert min(scores) - 1e-5 <= series_score(photos(scores)) <= series_score(photos(worse))


@pytest.mark.parametrize(
    ("unknown", "bars"), [((3,), False), ((3, 6), False), ((3, 4), True), ((9,), True), ((1, 3, 5), True)]
)
def test_photos_that_the_model_does_not_know(unknown, bars):
    assert bool(unknown_to_model(photos([None if i in unknown else 0.1 for i in range(10)]))) == bars


@pytest.mark.parametrize(
    ("weeks", "enough"),
    [(range(10), True), ((0, 3, 6, 9), True), (range(5), False), ((0, 1, 8, 9), False), ((8, 9), False)],
)
def test_a_season_needs_photos_throughout(weeks, enough):
    assert covers_season([START + timedelta(weeks=week) for week in weeks], START + timedelta(weeks=10), 7) == enough
