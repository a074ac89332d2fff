"""A claim keeps its number, its findings and its payments, however its name, season or files change."""

import shutil

import pytest

from schemas.errors import BadInput
from worker.intake.mismatches import unmatched_rows

PHOTOS = {"0017/1.jpg": "dry 1", "0017/2.jpg": "dry 2"}


def listing(first, second=None, header="claim,season"):
    return f"{header},photo\n{first},0017/1.jpg\n{second or first},0017/2.jpg\n"


def rename(office, old, new):
    (office.inbox / old).rename(office.inbox / new)
    office.score()


def link(office):
    (linked := office.inbox.with_name("linked")).symlink_to(office.inbox)
    office.score(folder=linked)


def copy_elsewhere(office):
    office.score(folder=shutil.copytree(office.inbox, office.inbox.with_name("backup")))


CHANGES = {
    "a late manifest": lambda office: office.score(manifest=listing("C-9,LR26")),
    "a manifest with no photos": lambda office: office.score(manifest="claim,season\n0017,LR26\n"),
    "a manifest with no source": lambda office: office.enrol(listing("C-9,LR26")),
    "another season": lambda office: office.score(manifest=listing("0017,SR26")),
    "no season": lambda office: office.score(manifest=listing("0017,")),
    "the season on the first row only": lambda office: office.score(manifest=listing("0017,LR26", "0017,")),
    "another number": lambda office: office.score(manifest=listing("0071,LR26")),
    "no zeros": lambda office: office.score(manifest=listing("17,LR26")),
    "a renamed folder": lambda office: rename(office, "0017", "Plot 17"),
    "a symbolic link": link,
    "a copy of the whole source": copy_elsewhere,
    "a ZIP of the same photos": lambda office: office.upload(PHOTOS),
    "a ZIP with one more photo": lambda office: office.upload(PHOTOS | {"0017/3.jpg": "dry 3"}),
    "an upload with no season": lambda office: office.upload({"new.jpg": "dry 3"}, claim="0017"),
}


@pytest.mark.slow
@pytest.mark.parametrize("first", [None, listing("0017,"), listing("0017,LR26")], ids=["folder", "no season", "listed"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_paid_claim_stays_one_claim_and_is_not_paid_again(office, first, change):
    office.score(PHOTOS, first)
    office.assess("0017")
    assert office.pay() == {"0017": None}
    CHANGES[change](office)
    assert list(office.standing()) == [1]
    assert office.sql("SELECT count(*) - count(DISTINCT sha256), max(flags) FROM photos") == [(0, "")]
    office.assess_all()
    assert office.pay() == {}
    assert "sent it for payment in batch 1" in office.explain("0017")


def test_the_same_bytes_again_change_nothing(office, later):
    office.score(PHOTOS)
    office.assess("0017")
    before = office.claim("0017")
    later(days=3)
    assert office.score(PHOTOS | {"0017/copy of 1.jpg": "dry 1"}).new == 0
    assert office.claim("0017")._replace(refreshed_at=None) == before._replace(refreshed_at=None)


def test_a_late_manifest_does_not_clear_an_assessed_claim(office):
    office.score({"a/1.jpg": "fine 1", "a/2.jpg": "fine 2"})
    office.assess("a")
    office.certify(office.colleague)
    office.score(manifest="claim,photo,complete\nC-1,a/1.jpg,yes\nC-1,a/2.jpg,yes\n")
    assert office.status("C-1") == ("assessed", "assessed")


def test_a_later_file_at_a_listed_path_is_another_photo(office):
    office.score({"IMG_0001.jpg": "dry hers"}, "claim,farmer,photo\nA,F1,IMG_0001.jpg\n")
    office.score({"IMG_0001.jpg": "fine his"}, "claim,farmer,photo\nB,F2,IMG_0001.jpg\n")
    held = office.sql("SELECT c.name, p.id FROM photos p JOIN claims c ON c.id = p.claim_id")
    assert {name: office.content(photo) for name, photo in held} == {"A": "dry hers", "B": "fine his"}
    assert office.status("A") == ("in_review", "damage")


def test_a_photo_outlives_its_file(office):
    office.score(PHOTOS)
    shutil.rmtree(office.inbox / "0017")
    office.score()
    assert [office.content(photo) for photo in (1, 2)] == ["dry 1", "dry 2"]


def test_a_split_holds_both_claims_and_shows_each_the_others_payment(office):
    office.score(PHOTOS, listing("0017,LR26"))
    office.assess("0017")
    office.pay()
    office.score(manifest=listing("0017,LR26", "0018,LR26"))
    office.assess_all()
    assert office.pay() == {}
    assert office.claim("0018").payment == "held"
    assert "On claim #1: finance sent it for payment" in office.explain("0018")


def test_a_corrected_photo_name_is_no_longer_awaited(office):
    office.score(PHOTOS, "claim,photo\nA,0017/1.jpg\nA,0017/22.jpg\n")
    office.score(manifest="claim,photo\nA,0017/1.jpg\nA,0017/2.jpg\n")
    assert office.do(lambda connection: connection.execute(unmatched_rows()).all()) == []


def test_an_enrolled_claim_gets_the_folder_of_its_name(office):
    office.enrol("Claim No;Season;Sum insured\nc-1;LR26;1 000,50\n")
    assert office.status("c-1") == ("open", "enrolled")
    office.score({"C-1/1.jpg": "dry 1"})
    assert (office.standing(), office.claim("c-1").photos) == ({1: "c-1"}, 1)


def test_a_name_that_two_seasons_have_needs_its_season(office):
    office.enrol("claim,season\nA,LR26\nA,SR26\n")
    with pytest.raises(BadInput, match="several seasons"):
        office.upload({"1.jpg": "dry 1"}, claim="A")


def test_next_seasons_photos_make_a_claim_of_their_own(office):
    office.score({"A/1.jpg": "dry 1"}, "claim,season,photo\nA,LR26,A/1.jpg\n")
    office.score({"A/2.jpg": "dry 2"}, "claim,season,photo\nA,SR26,A/2.jpg\n")
    assert office.sql("SELECT season, photos FROM claims ORDER BY id") == [("LR26", 1), ("SR26", 1)]
