from datetime import datetime

import pytest

from tests.support.ledger import DARK, STRANGE
from worker.claims.refresh import refresh_due
from worker.images.exif import Capture


def test_without_a_certificate_every_claim_is_reviewed(ledger):
    ledger.add(
        {
            "fine/1.jpg": 0.01,
            "hurt/1.jpg": 0.01,
            "hurt/2.jpg": 0.9,
            "odd/1.jpg": STRANGE,
            "dark/1.jpg": DARK,
            "lone.jpg": 0.01,
        }
    )
    assert {name: ledger.status(name) for name in ("fine", "hurt", "odd", "dark", "lone.jpg")} == {
        "fine": ("in_review", "no_certificate"),
        "hurt": ("in_review", "damage"),
        "odd": ("in_review", "unrecognised"),
        "dark": ("retake", "no_usable_photo"),
        "lone.jpg": ("in_review", "stands_alone"),
    }
    assert ledger.claim("hurt").score == 0.9


def test_overwriting_cannot_withdraw_damage_but_mends_a_bad_file(ledger):
    ledger.add({"hurt/1.jpg": 0.9, "dark/1.jpg": DARK})
    ledger.add({"hurt/1.jpg": 0.01, "dark/1.jpg": 0.01})
    assert (ledger.status("hurt")[1], ledger.status("dark")[1]) == ("damage", "no_certificate")


def test_flags_appear_when_the_manifest_comes_later(ledger):
    ledger.add({"c/1.jpg": 0.01}, capture=Capture(datetime(2025, 1, 1), -1.1, 37.0))
    ledger.policy(seasons="LR2026:2026-03-01:2026-08-31")
    ledger.manifest("claim,season,crop,lat,lon\nc,lr2026,Beans,-1.0,37.0\n")
    assert ledger.sql("SELECT flags FROM photos") == [("out_of_season far_from_plot other_crop",)]
    assert ledger.status("c") == ("in_review", "flagged")


def test_a_huge_claim_is_right_after_its_last_batch(ledger):
    ledger.receive(*(f"big/{i}.jpg" for i in range(700)))
    while leased := ledger.lease(size=100):
        ledger.commit(leased, lambda path: 0.9 if path == "big/350.jpg" else 0.01)
    assert (ledger.status("big"), ledger.claim("big").photos) == (("in_review", "damage"), 700)


@pytest.fixture
def certified(ledger):
    ledger.certify(ledger.user("a"))
    return ledger


def test_a_claim_is_cleared_only_once_it_is_quiet(certified, later):
    certified.add({"c/1.jpg": 0.01, "c/2.jpg": 0.01})
    assert certified.status("c") == ("open", "not_complete")
    later(days=15)
    refresh_due(certified.db)
    assert certified.status("c") == ("no_damage_found", "cleared")


def test_a_quiet_claim_that_lacks_a_photo_or_a_certificate_goes_to_a_person(certified, later):
    certified.manifest("claim,photo,complete\nshort,s1.jpg,yes\nshort,s2.jpg,yes\nshort,never.jpg,yes\n")
    certified.add(dict.fromkeys(["s1.jpg", "s2.jpg", "single/1.jpg", "lone.jpg"], 0.01))
    assert certified.status("short") == ("open", "photos_missing")
    later(days=15)
    refresh_due(certified.db)
    assert {name: certified.status(name) for name in ("short", "single", "lone.jpg")} == {
        "short": ("in_review", "photos_missing"),
        "single": ("in_review", "no_certificate"),
        "lone.jpg": ("in_review", "stands_alone"),
    }


def test_a_new_photo_reopens_a_cleared_claim(certified):
    certified.complete({"c": 0.01})
    certified.receive("c/late.jpg")
    assert certified.status("c") == ("open", "scoring")
    certified.commit(certified.lease(), lambda _: 0.9)
    assert certified.status("c") == ("in_review", "damage")
