from worker.calibration.hours import review_load
from worker.calibration.overview import plan_from_audits
from worker.policy.current import active_rules


def test_hours_count_every_answer_and_every_claim_still_to_come(ledger):
    user = ledger.user("a")
    ledger.policy(review_minutes=60)
    ledger.manifest("claim,season_end\nmonitored,2999-01-01\n")
    ledger.add({"monitored/1.jpg": 0.01, "queued/1.jpg": 0.9, "twice/1.jpg": 0.01})
    ledger.answer(user, "twice", "healthy")
    ledger.add({"twice/2.jpg": 0.9})
    ledger.answer(user, "twice", "damaged")
    load = ledger.do(review_load, rules := ledger.do(active_rules))
    assert (load.hours_last_week, load.hours_queued, load.hours_to_come) == (2, 1, 2)
    assert ledger.do(plan_from_audits, rules.policy, None)["hours_a_week"] == 3
