from concurrent.futures import ThreadPoolExecutor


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
