from datetime import datetime

import pytest

from tests.support.ledger import DARK, SOURCE, STRANGE
from worker.claims.refresh import refresh_due
from worker.images.exif import Capture
from worker.intake.importing import unmatched_rows
from worker.storage.sources import Source

MEMBERS = "SELECT p.key, c.name FROM photos p JOIN claims c ON c.id = p.claim_id"


def members(ledger):
    return {key.removeprefix("in/"): name for key, name in ledger.sql(MEMBERS)}


def problems(ledger):
    with ledger.db.read() as connection:
        return sorted((row.photo, row.problem[:14]) for row in connection.execute(unmatched_rows()))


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


@pytest.mark.parametrize("manifest_first", [True, False])
def test_manifest_and_photos_come_in_either_order(ledger, manifest_first):
    text = (
        "claim,photo\nA,IMG_1.jpg\nB,img_1.JPG\nA,export\\day 2\\x.jpg\n"
        "A,my leaf.jpg\nB,late.jpg\nC,twin.jpg\nD,both.jpg\nE,both.jpg\n"
    )
    paths = [
        "A/IMG_1.jpg",
        "B/IMG_1.jpg",
        "A/unlisted.jpg",
        "day 2/x.jpg",
        "m/my_leaf.jpg",
        "p/twin.jpg",
        "q/twin.jpg",
        "both.jpg",
    ]
    steps = [lambda: ledger.manifest(text), lambda: ledger.receive(*paths)]
    for step in steps if manifest_first else reversed(steps):
        step()
    assert members(ledger) == dict(zip(paths, ["A", "B", "A", "A", "A", "p", "q", "both.jpg"], strict=True))
    assert problems(ledger) == [
        *[("both.jpg", "the manifest l")] * 2,
        ("late.jpg", "not received"),
        ("twin.jpg", "several photos"),
    ]
    assert ledger.sql("SELECT count(*) FROM claims WHERE name = 'A' AND reason != 'empty'") == [(1,)]


def test_a_later_manifest_corrects_an_earlier_one(ledger):
    ledger.manifest("claim,photo\nA,1.jpg\n")
    ledger.add({"1.jpg": 0.9})
    ledger.manifest("claim,photo\nB,1.jpg\n")
    assert (ledger.status("A"), ledger.status("B")) == (("open", "empty"), ("in_review", "damage"))
    assert ledger.sql("SELECT count(*) FROM review_queue") == [(1,)]


def test_a_match_by_name_alone_gives_way_to_the_claims_own_photo(ledger):
    ledger.manifest("claim,photo\nA,IMG_1.jpg\n")
    ledger.receive("B/IMG_1.jpg")
    assert members(ledger) == {"B/IMG_1.jpg": "A"}
    ledger.receive("A/IMG_1.jpg")
    assert members(ledger) == {"A/IMG_1.jpg": "A", "B/IMG_1.jpg": "B"}


def test_equal_folder_names_in_two_sources_stay_apart(ledger):
    ledger.receive("c/1.jpg")
    ledger.receive("c/1.jpg", source=Source(SOURCE.bucket, "other/"))
    assert ledger.sql("SELECT count(DISTINCT claim_id) FROM photos") == [(2,)]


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


def test_clearing_waits_until_the_claim_is_complete_and_a_new_photo_reopens_it(ledger, later):
    ledger.certify(ledger.user("a"))
    ledger.manifest("claim,photo,complete\nshort,s1.jpg,yes\nshort,s2.jpg,yes\nshort,never.jpg,yes\n")
    ledger.add(dict.fromkeys(["quiet/1.jpg", "quiet/2.jpg", "s1.jpg", "s2.jpg", "single/1.jpg", "lone.jpg"], 0.01))
    assert [ledger.status(name) for name in ("quiet", "short")] == [
        ("open", "not_complete"),
        ("open", "photos_missing"),
    ]
    later(days=15)
    refresh_due(ledger.db)
    assert {name: ledger.status(name) for name in ("quiet", "short", "single", "lone.jpg")} == {
        "quiet": ("no_damage_found", "cleared"),
        "short": ("in_review", "photos_missing"),
        "single": ("in_review", "no_certificate"),
        "lone.jpg": ("in_review", "stands_alone"),
    }
    ledger.receive("quiet/3.jpg")
    assert ledger.status("quiet") == ("open", "scoring")
    ledger.commit(ledger.lease(), lambda _: 0.9)
    assert ledger.status("quiet") == ("in_review", "damage")


def test_a_huge_claim_is_right_after_its_last_batch(ledger):
    ledger.receive(*(f"big/{i}.jpg" for i in range(700)))
    while leased := ledger.lease(size=100):
        ledger.commit(leased, lambda path: 0.9 if path == "big/350.jpg" else 0.01)
    assert (ledger.status("big"), ledger.claim("big").photos) == (("in_review", "damage"), 700)
