from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from schemas.errors import Unavailable
from schemas.tables.governance import job_runs
from worker import clock
from worker.alerts import open_alerts
from worker.jobs.runs import Call, Job, alert_failure, forget_other_jobs, is_due, run_job
from worker.reports.status import job_statuses

WEEK = 7 * 86400


def succeed(db, settings):
    return {"done": 1}


def fail(db, settings):
    raise Unavailable("The store is away.")


WEEKLY, FAILING = Call(Job(succeed, WEEK)), Call(Job(fail, WEEK))


def run(ledger, call, when_due=True):
    return run_job(ledger.db, ledger.settings, call, when_due)


def age(ledger, seconds):
    ledger.do(
        lambda connection: connection.execute(
            job_runs.update().values(started_at=clock.now() - timedelta(seconds=seconds))
        )
    )


def test_of_many_messages_in_one_period_one_runs_the_job(ledger):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: run(ledger, WEEKLY), range(8)))
    assert (results.count({"done": 1}), results.count(None)) == (1, 7)


@pytest.mark.parametrize(("seconds", "due"), [(WEEK - 60, False), (WEEK - 1, True)])
def test_a_job_is_due_after_about_its_period(ledger, seconds, due):
    run(ledger, WEEKLY)
    age(ledger, seconds)
    assert is_due(ledger.db, WEEKLY) == due


def test_a_period_may_follow_the_policy(ledger):
    call = Call(Job(succeed, lambda policy: policy.recalibrate_seconds))
    run(ledger, call)
    age(ledger, 100)
    assert not is_due(ledger.db, call)
    ledger.policy(recalibrate_seconds=90)
    assert is_due(ledger.db, call)


def test_by_hand_a_job_runs_early_but_never_beside_itself(ledger):
    def nested(db, settings):
        return {"inner_ran": run(ledger, call, when_due=False) is not None}

    call = Call(Job(nested, WEEK))
    assert [run(ledger, call, when_due=False) for _ in range(2)] == [{"inner_ran": 0}] * 2


def test_a_failed_run_shows_its_cause_and_is_repeated_soon(ledger):
    with pytest.raises(Unavailable):
        run(ledger, FAILING)
    (shown,) = ledger.do(job_statuses)
    assert (shown.state, shown.error, is_due(ledger.db, FAILING)) == ("failed", "The store is away.", False)
    age(ledger, 21)
    assert is_due(ledger.db, FAILING)


def test_the_alert_of_a_job_that_left_the_settings_ends(ledger):
    with pytest.raises(Unavailable) as failure:
        run(ledger, FAILING)
    alert_failure(ledger.db, FAILING, failure.value)
    age(ledger, 2 * 86400)
    ledger.do(forget_other_jobs, [FAILING])
    assert len(ledger.do(open_alerts)) == 1
    ledger.do(forget_other_jobs, [WEEKLY])
    assert ledger.do(open_alerts) == []
