from concurrent.futures import ThreadPoolExecutor

import pytest

from schemas.errors import Conflict
from schemas.labels import Role
from schemas.review import QueueFilters
from worker.claims.refresh import refresh_due
from worker.review.appealing import appeal
from worker.review.listing import list_claims
from worker.review.queue_list import list_queue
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


def test_the_order_of_audits_owes_nothing_to_their_scores(ledger):
    import numpy as np

    ledger.policy(audit_share=1)
    ledger.complete({f"c{i}": i / 200 for i in range(200)}, photos=1)
    rows = ledger.sql(
        "SELECT c.score, q.rank, q.reason, q.crop, q.deadline FROM review_queue q JOIN claims c ON c.id = q.claim_id"
    )
    assert len({row[2:] for row in rows}) == 1
    assert abs(np.corrcoef([row[:2] for row in rows], rowvar=False)[0, 1]) < 0.35


def test_the_queue_serves_farmers_then_learning_then_audits_and_what_may_be_cleared_last(ledger):
    ledger.policy(refit_claims="")
    ledger.complete({"clearable": 0.01, "damaged": 0.9})
    ledger.policy(refit_claims=4)
    ledger.complete({"learning": 0.01})
    ledger.policy(audit_share=1)
    ledger.complete({"audit": 0.01})
    ledger.manifest("claim,loss_reported\nreported,yes\n")
    ledger.add({"reported/1.jpg": 0.01})
    listed = ledger.do(list_queue, QueueFilters(), None, 10).items
    assert [row.claim for row in listed] == ["reported", "learning", "audit", "damaged", "clearable"]


def test_lists_do_not_give_the_model_away_before_the_draw(ledger):
    ledger.add({"hurt/1.jpg": 0.9, "fine/1.jpg": 0.01})
    listed = ledger.do(list_queue, QueueFilters(), None, 10).items + ledger.do(list_claims, "", None, 0, 10).items
    assert {row.reason for row in listed} == {"undisclosed"}


def test_an_audit_and_an_appeal_can_be_taken_when_everyone_has_seen_the_plot(ledger):
    agronomist, boss = ledger.user("a"), ledger.user("boss", Role.SUPERVISOR)
    ledger.add({"c/1.jpg": 0.9})
    ledger.answer(agronomist, "c", "damaged", extent=10)
    view_claim(ledger.db, boss, 1)
    ledger.policy(audit_share=1, quiet_days=0)
    refresh_due(ledger.db)
    assert ledger.next(boss) == 1
    ledger.answer(boss, "c", "damaged", extent=10)
    assert ledger.next(boss) is None
    ledger.do(appeal, agronomist, 1, "Too little.")
    assert (ledger.next(agronomist), ledger.next(boss)) == (None, 1)


def test_a_late_audit_that_waits_for_an_idle_account_ends_with_a_supervisor(ledger, later):
    boss, _ = ledger.user("boss", Role.SUPERVISOR), ledger.user("idle")
    ledger.add({"c/1.jpg": 0.9})
    view_claim(ledger.db, boss, 1)
    ledger.answer(boss, "c", "healthy")
    ledger.policy(audit_share=1, quiet_days=0)
    refresh_due(ledger.db)
    assert ledger.next(boss) is None
    later(days=8)
    ledger.answer(boss, "c", "healthy")
    assert ledger.next(boss) is None
