from datetime import timedelta

from schemas.tables.ledger import workers
from worker import clock
from worker.jobs.catalogue import scheduled_calls
from worker.jobs.runs import run_job
from worker.reports.status import JOBS_STOPPED, status
from worker.scoring.queue.heartbeat import Heartbeat


def test_a_dead_beat_is_an_alert(ledger):
    ledger.do(Heartbeat(ledger.db, "test", takes_messages=True).beat)
    assert ledger.do(status, ledger.settings).alerts == [], "the worker has only just started"
    ledger.do(
        lambda connection: connection.execute(workers.update().values(started_at=clock.now() - timedelta(hours=1)))
    )
    assert ledger.do(status, ledger.settings).alerts == [JOBS_STOPPED]
    run_job(ledger.db, ledger.settings, scheduled_calls(ledger.settings)[0], when_due=True)
    assert ledger.do(status, ledger.settings).alerts == []
