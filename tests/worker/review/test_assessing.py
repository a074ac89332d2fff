import pytest

from schemas.errors import Conflict, Forbidden
from schemas.labels import Role
from worker.payments import batches
from worker.review.appealing import appeal
from worker.review.undoing import undo
from worker.review.viewing import view_claim


@pytest.fixture
def people(ledger):
    """Three agronomists, and a claim c that waits for them."""
    ledger.add({"c/1.jpg": 0.9}, sha="same")
    return [ledger.user(name) for name in "abc"]


def test_a_photo_that_arrives_mid_review_is_not_signed_off_unseen(ledger, people):
    seen = ledger.claim("c").evidence
    ledger.add({"c/2.jpg": 0.9})
    with pytest.raises(Conflict, match="arrived"):
        ledger.answer(people[0], "c", "healthy", evidence=seen)


def test_saving_the_same_file_again_leaves_the_answer_standing(ledger, people):
    ledger.answer(people[0], "c", "healthy")
    ledger.add({"c/1.jpg": 0.9}, sha="same")
    assert ledger.status("c") == ("assessed", "assessed")


def test_a_second_opinion_goes_to_another_person_who_cannot_see_the_first(ledger, people):
    ledger.policy(second_opinion_share=1)
    ledger.answer(people[0], "c", "healthy")
    assert ledger.next(people[0]) is None
    shown = view_claim(ledger.db, people[1], ledger.next(people[1]))
    assert shown.history and not shown.answers and not any("found it" in step.text for step in shown.history)


def test_an_appeal_needs_a_different_person(ledger, people):
    ledger.answer(people[0], "c", "healthy")
    ledger.do(appeal, people[1], ledger.claim("c").id, "The farmer disagrees.")
    with pytest.raises(Forbidden, match="different person"):
        ledger.answer(people[0], "c", "healthy")


def test_a_cleared_claim_can_be_appealed(ledger):
    ledger.certify(user := ledger.user("a"))
    ledger.complete({"cleared": 0.01})
    ledger.do(appeal, user, ledger.claim("cleared").id, "Look again.")
    assert ledger.status("cleared") == ("in_review", "appeal")


def test_a_supervisor_settles_a_disagreement(ledger, people):
    ledger.policy(second_opinion_share=1)
    boss = ledger.user("boss", Role.SUPERVISOR)
    ledger.answer(people[0], "c", "healthy")
    ledger.answer(people[1], "c", "damaged")
    assert ledger.status("c") == ("in_review", "disagreement") and ledger.next(people[2]) is None
    final = ledger.answer(boss, "c", "damaged", cause="hail")
    assert (ledger.claim("c").status, ledger.claim("c").assessment_id) == ("assessed", final.id)


def test_undoing_gives_the_claim_back_to_the_same_person(ledger, people):
    ledger.do(undo, people[0], ledger.answer(people[0], "c", "healthy").id)
    assert (ledger.next(people[1]), ledger.next(people[0])) == (None, ledger.claim("c").id)


def test_an_answer_that_was_paid_cannot_be_undone(ledger, people):
    paid = ledger.answer(people[0], "c", "damaged", extent=30)
    ledger.do(batches.make_batch, "boss")
    with pytest.raises(Conflict):
        ledger.do(undo, people[0], paid.id)
