from concurrent.futures import ThreadPoolExecutor

import pytest

from schemas.errors import Conflict, Forbidden
from schemas.labels import Role
from tests.support.ledger import DARK
from worker.payments import batches
from worker.review import assessing
from worker.review.agreement import agreement
from worker.review.listing import changes
from worker.review.retakes import retakes
from worker.review.viewing import view_claim


def test_next_gives_the_earliest_deadline_then_the_likeliest_covered_loss(ledger, later):
    user = ledger.user("a")
    ledger.add({"yesterday/1.jpg": 0.01})
    later(days=1)
    ledger.add({"mild/1.jpg": 0.7, "grave/1.jpg": 0.99})
    ledger.add({"weedy/1.jpg": 0.999}, cause="weeds")
    for name in ("yesterday", "grave", "mild", "weedy"):
        assert ledger.next(user) == ledger.next(user) == ledger.claim(name).id
        ledger.answer(user, name, "healthy")
    assert ledger.next(user) is None


def test_two_people_never_hold_one_claim_until_its_lock_expires(ledger, later):
    people = [ledger.user(f"u{i}") for i in range(8)]
    ledger.add({f"c{i}/1.jpg": 0.9 for i in range(6)})
    with ThreadPoolExecutor(8) as pool:
        taken = list(pool.map(ledger.next, people))
    assert len(set(taken) - {None}) == 6 and taken.count(None) == 2
    idle = people[taken.index(None)]
    with pytest.raises(Conflict, match="is reviewing"):
        ledger.answer(idle, "c0", "healthy")
    later(minutes=16)
    assert ledger.next(idle)


def test_a_claim_lined_up_for_one_person_goes_to_another_who_has_nothing(ledger):
    one, other = ledger.user("a"), ledger.user("b")
    ledger.add({"x/1.jpg": 0.9, "y/1.jpg": 0.8})
    assert [ledger.next(one), ledger.next(one, reserve=True), ledger.next(other)] == [ledger.claim(n).id for n in "xyy"]


def test_a_photo_that_arrives_mid_review_is_not_signed_off_unseen(ledger):
    user = ledger.user("a")
    ledger.add({"c/1.jpg": 0.9}, sha="same")
    seen = ledger.claim("c").evidence
    ledger.add({"c/2.jpg": 0.9})
    with pytest.raises(Conflict, match="arrived"):
        ledger.answer(user, "c", "healthy", evidence=seen)
    ledger.answer(user, "c", "healthy")
    ledger.add({"c/1.jpg": 0.9}, sha="same")
    assert ledger.status("c") == ("assessed", "assessed"), "saving the same file again changes nothing"
    ledger.add({"c/3.jpg": 0.01})
    assert ledger.status("c") == ("in_review", "new_evidence")


def test_second_opinions_and_appeals_go_to_others_and_disagreement_to_a_supervisor(ledger):
    a, b, c, boss = *map(ledger.user, "abc"), ledger.user("boss", Role.SUPERVISOR)
    ledger.policy(second_opinion_share=1)
    ledger.add({"c/1.jpg": 0.9})
    ledger.answer(a, "c", "healthy")
    assert ledger.next(a) is None
    assert view_claim(ledger.db, b, ledger.next(b)).history == []
    ledger.answer(b, "c", "healthy")
    ledger.do(assessing.appeal, a, ledger.claim("c").id, "The farmer disagrees.")
    with pytest.raises(Forbidden, match="different person"):
        ledger.answer(b, "c", "healthy")
    ledger.answer(c, "c", "damaged")
    assert ledger.status("c") == ("in_review", "disagreement") and ledger.next(c) is None
    final = ledger.answer(boss, "c", "damaged", cause="hail")
    assert (ledger.claim("c").status, ledger.claim("c").assessment_id) == ("assessed", final.id)
    found = ledger.do(agreement)
    assert (
        found["between_people"]["pairs"],
        found["between_people"]["finding"],
        found["with_model_shown"]["finding"],
    ) == (1, 1, 0.5)


def test_someone_who_saw_the_models_answer_cannot_give_the_audit(ledger, later):
    from worker.claims.refresh import refresh_due

    a, b = ledger.user("a"), ledger.user("b")
    ledger.policy(audit_share=1)
    ledger.add({"c/1.jpg": 0.9})
    assert view_claim(ledger.db, a, ledger.next(a)).suggestion.cause == "drought"
    assert not ledger.answer(a, "c", "damaged").blind
    later(days=15)
    refresh_due(ledger.db)
    assert ledger.status("c")[0] == "assessed" and ledger.next(a) is None
    hidden = view_claim(ledger.db, b, ledger.next(b))
    assert (hidden.blind, hidden.suggestion, hidden.assessment, hidden.score, hidden.history) == (
        True,
        None,
        None,
        None,
        [],
    )
    assert ledger.answer(b, "c", "damaged").blind


def test_the_order_of_audits_owes_nothing_to_their_scores(ledger):
    import numpy as np

    ledger.policy(audit_share=1)
    ledger.complete({f"c{i}": i / 200 for i in range(200)}, photos=1)
    rows = ledger.sql(
        "SELECT c.score, q.rank, q.reason, q.crop, q.deadline FROM review_queue q JOIN claims c ON c.id = q.claim_id"
    )
    assert len({row[2:] for row in rows}) == 1
    assert abs(np.corrcoef([row[:2] for row in rows], rowvar=False)[0, 1]) < 0.35


def test_undo_payment_and_the_feed(ledger):
    a = ledger.user("a")
    ledger.add({f"{name}/1.jpg": 0.9 for name in ("dry", "weedy", "fine")})
    cursor = int(changes(ledger.db, 0, 100).cursor)
    ledger.answer(a, "weedy", "damaged", cause="Weeds")
    ledger.answer(a, "fine", "healthy")
    ledger.do(assessing.undo, a, ledger.answer(a, "dry", "healthy").id)
    assert ledger.next(a) == ledger.claim("dry").id
    paid = ledger.answer(a, "dry", "damaged", extent=30)

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(lambda _: ledger.do(batches.make_batch, "boss"), range(2))) == {1, None}
    assert ledger.do(lambda c: [(row["claim"], row["extent"]) for row in batches.batch_rows(c, 1)[1]]) == [("dry", 30)]
    with pytest.raises(Conflict):
        ledger.do(assessing.undo, a, paid.id)
    ledger.add({"dry/2.jpg": 0.9})
    ledger.answer(a, "dry", "damaged", extent=80)
    assert ledger.do(batches.make_batch, "boss") is None
    assert [claim.name for claim in ledger.do(batches.changed_since_sent)] == ["dry"]

    first = changes(ledger.db, cursor, 2)
    rest = changes(ledger.db, int(first.cursor), 2)
    assert sorted(claim.name for claim in first.items + rest.items) == ["dry", "fine", "weedy"]
    assert changes(ledger.db, int(rest.cursor), 2).items == []


def test_retakes_are_listed_by_submitter(ledger):
    ledger.manifest("claim,photo,agent\nx,1.jpg,north\ny,2.jpg,east\n")
    ledger.add({"1.jpg": DARK, "2.jpg": 0.9})
    ledger.answer(ledger.user("a"), "y", "retake", note="Step back.")
    rows = [(row["submitter"], row["claim"], row["what_to_do"]) for row in ledger.do(retakes)]
    assert rows == [("east", "y", "Step back."), ("north", "x", "The photo is too dark.")]
