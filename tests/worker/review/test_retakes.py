from tests.support.ledger import DARK
from worker.review.retakes import retakes


def test_retakes_are_listed_by_submitter(ledger):
    ledger.manifest("claim,photo,agent\nx,1.jpg,north\ny,2.jpg,east\n")
    ledger.add({"1.jpg": DARK, "2.jpg": 0.9})
    ledger.answer(ledger.user("a"), "y", "retake", note="Step back.")
    rows = [(row.submitter, row.claim, row.what_to_do) for row in ledger.do(retakes)]
    assert rows == [("east", "y", "Step back."), ("north", "x", "The photo is too dark.")]


def test_a_marked_photo_and_a_dark_one_in_a_queued_claim_are_listed(ledger):
    ledger.add({"marked/1.jpg": 0.9, "queued/1.jpg": 0.9, "queued/2.jpg": DARK})
    ledger.answer(ledger.user("a"), "marked", "damaged", photos={1: {"finding": "retake"}})
    assert [(row.claim, row.photo) for row in ledger.do(retakes)] == [("marked", "1.jpg"), ("queued", "2.jpg")]
