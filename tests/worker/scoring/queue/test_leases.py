import sqlalchemy as sa

from worker.scoring.queue import leases
from worker.scoring.queue.heartbeat import free_dead_leases


def test_a_dead_workers_photos_are_tried_alone_and_its_late_commit_is_ignored(ledger):
    ledger.receive("c/1.jpg", "c/2.jpg")
    stale = ledger.lease("dead")
    ledger.do(free_dead_leases, ledger.settings)
    assert ledger.lease("alive") == []
    (suspect,) = ledger.do(leases.lease_suspect, "alive", sa.true())
    assert suspect.attempts == 2
    assert ledger.commit(stale, lambda _: 0.1, "dead") == 0
    assert ledger.commit([suspect], lambda _: 0.9, "alive") == 1


def test_an_outage_counts_against_no_photo(ledger):
    ledger.receive("c/1.jpg")
    ledger.do(leases.postpone, "w", ledger.lease(), "S3 is away")
    assert ledger.lease() == []
    assert ledger.sql("SELECT state, attempts, error FROM photos") == [("waiting", 0, "S3 is away")]


def test_neither_a_backlog_nor_fresh_photos_starve(ledger):
    ledger.receive(*(f"old/{i}.jpg" for i in range(50)), fresh=True)
    ledger.receive("new/1.jpg", fresh=True)
    ledger.receive(*(f"bulk/{i}.jpg" for i in range(50)))
    assert {"in/new/1.jpg", "in/old/0.jpg"} <= {photo.key for photo in ledger.lease(size=8)}
