from dataclasses import replace
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.labels import Outcome, Route, View
from worker.claims.suggestion import ScoredPhoto, impression, likeliest_crop, suggest

FIRST_DAY = date(2026, 4, 1)
PLOT = ScoredPhoto(0, FIRST_DAY, Outcome.HEALTHY, 0.02, None, View.PLOT, "maize", "healthy", 0.98)
DRY = replace(PLOT, outcome=Outcome.DAMAGED, p_damaged=0.9, route=Route.ADAPTER, condition="drought", confidence=0.8)
KINDS = {
    "h": PLOT,
    "d": DRY,
    "w": replace(DRY, condition="weeds", confidence=0.99),
    "L": replace(DRY, view=View.LEAF, condition="rust", confidence=0.99, p_damaged=0.999),
    "T": replace(DRY, view=View.LEAF, crop="tomato", condition="early_blight"),
    "?": ScoredPhoto(0, FIRST_DAY, Outcome.UNRECOGNISED, 0.5, Route.OOD),
    "~": ScoredPhoto(
        0,
        FIRST_DAY,
        Outcome.UNCERTAIN,
        0.7,
        Route.DESCRIBED,
        View.PLOT,
        "maize",
        "drought",
        conditions={"healthy": 0.2, "drought": 0.5, "weeds": 0.25, "hail": 0.05},
    ),
}


def season(kinds, days_apart=7):
    return [replace(KINDS[k], id=i, day=FIRST_DAY + timedelta(days=days_apart * i)) for i, k in enumerate(kinds)]


def said(photos):
    suggestion = suggest(photos)
    return suggestion and (suggestion.label.cause or suggestion.label.finding)


@pytest.mark.parametrize(
    ("kinds", "expected"),
    [
        ("hhh", "healthy"),
        ("L", "rust"),
        ("hhhhhhhhhd", "drought"),
        ("hhddwd", "drought"),
        ("dhhhhhhhdd", "drought"),
        ("hdhhhhhh", None),
        ("~~~~~~~~~~~~L", None),
        ("????????????L", None),
        ("hhhhhhhhhhhhL", None),
        ("hhhdddL", "drought"),
        ("hh~", None),
        ("hhT", None),
        ("", None),
    ],
)
def test_a_suggestion_weighs_every_photo(kinds, expected):
    assert said(season(kinds)) == expected


def test_one_visit_needs_damage_in_a_third_of_its_photos():
    assert [said(season(kinds, days_apart=0)) for kinds in ("hhd", "hhhd")] == ["drought", None]


def test_photos_that_name_another_cause_lower_the_confidence():
    assert [suggest(season(kinds)).confidence for kinds in ("ddd", "dddw")] == pytest.approx([0.8, 0.6])


def test_the_crop_is_that_of_most_photos():
    assert likeliest_crop(season("T~~")) == "maize" and likeliest_crop(season("??")) is None


def test_an_impression_guesses_causes_only_where_it_sees_damage():
    looks = impression(season("~~~L"))
    assert (looks.photos, looks.crop, looks.score, looks.possible_causes) == (3, "maize", 0.7, ["drought", "weeds"])
    assert impression([replace(KINDS["~"], p_damaged=0.2)]).possible_causes == []
    assert impression(season("hd")) is None


@given(st.text(list(KINDS), max_size=14), st.randoms())
def test_a_suggestion_is_borne_out_and_ignores_the_order_of_rows(kinds, draw):
    photos = season(kinds)
    answer = said(photos)
    assert (answer == "healthy") == (set(kinds) == {"h"})
    assert answer in {None, *(p.condition for p in photos if p.outcome in (Outcome.HEALTHY, Outcome.DAMAGED))}
    assert "T" in kinds or bool(said(draw.sample(photos, len(photos)))) == bool(answer)
