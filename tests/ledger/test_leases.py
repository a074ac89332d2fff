from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

from schemas.errors import Unavailable
from worker.db.database import lock
from worker.scoring.queue import leases
from worker.scoring.queue.heartbeat import free_dead_leases


def test_racing_workers_decide_each_photo_once(ledger):
    ledger.receive(*(f"c{i % 20}/{i}.jpg" for i in range(400)))

    def work(worker):
        done = 0
        while leased := ledger.lease(worker, 16):
            done += ledger.commit(leased, lambda _: 0.9, worker)
        return done

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(work, "abcd")) == 400
    assert ledger.sql("SELECT count(*), count(DISTINCT photo_id) FROM decisions") == [(400, 400)]
    assert ledger.sql("SELECT sum(seen), sum(routed), sum(damaged) FROM expert_load") == [(400, 400, 400)]
    assert ledger.sql("SELECT count(*) FROM review_queue WHERE ready") == [(20,)]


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


def test_a_writer_that_falls_silent_loses_its_locks(product, postgres):
    db = product.configure(database_url=postgres.new_database(), lease_seconds=2).db
    with pytest.raises(Unavailable), db.write() as silent:
        lock(silent, "intake")
        with db.write() as other:
            lock(other, "intake")
        silent.execute(sa.select(1))
