import pytest

from tests.support.ledger import SOURCE
from worker.intake.mismatches import unmatched_rows
from worker.storage.sources import Source

MEMBERS = "SELECT p.key, c.name FROM photos p JOIN claims c ON c.id = p.claim_id"


def members(ledger):
    return {key.removeprefix("in/"): name for key, name in ledger.sql(MEMBERS)}


def problems(ledger):
    with ledger.db.read() as connection:
        return sorted((row.photo, row.problem[:14]) for row in connection.execute(unmatched_rows()))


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
    assert (ledger.claim("B").id, ledger.status("B")) == (1, ("in_review", "damage"))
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
