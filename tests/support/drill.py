"""The fault drill: photos go through real servers while each part in turn is broken."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.pictures import texture
from tests.support.product import TRAPS
from tests.support.proxy import Relay
from tests.support.servers import eventually
from worker.broker import wake_workers

# Celery's own command also runs the gossip and mingle steps, which `cropclaim worker` leaves out.
WORKERS = (["worker"], ["celery", "worker"])


class Drill:
    def __init__(self, product, postgres, redis, s3, photos, outage_seconds):
        self.product, self.postgres, self.redis, self.s3 = product, postgres, redis, s3
        self.photos, self.outage_seconds, self.sent = photos, outage_seconds, 0
        self.bucket, self.relay = s3.new_bucket(), Relay(s3.port)
        product.on(
            postgres, redis, s3, s3_endpoint_url=self.relay.url, watch=f"s3://{self.bucket}/in", listing_seconds=1
        )
        product.env |= {"PYTHONPATH": TRAPS, "TRAP_POISON": "1"}

    def run(self):
        """Returns, for each fault, the seconds from its end until the next photo was decided."""
        faults = [self.kill_workers, self.freeze_worker, self.restart_redis, self.flush_redis, self.restart_postgres]
        faults += [self.cut_off_s3, self.double_messages, self.plant_poison]
        resumed = {}
        with self.relay:
            self.workers = [worker for command in WORKERS for worker in self.product.workers(1, *command)]
            self.beats = [self.product.start("beat"), self.product.start("celery", "beat")]
            eventually(lambda: self.product.count("job_runs WHERE finished_at IS NOT NULL") == 8, what="each job")
            for number, fault in enumerate(faults, 1):
                # Held back until the wave is in the bucket, so that the fault strikes in the middle of work.
                self.signal(self.workers, signal.SIGSTOP)
                self.send(self.photos * number // len(faults) - self.sent)
                self.signal(self.workers, signal.SIGCONT)
                eventually(lambda: self.product.count("photos WHERE leased_by IS NOT NULL"), 120, "a lease")
                fault()
                began, before = time.monotonic(), eventually(lambda: [self.settled()])[0]
                eventually(
                    lambda before=before: self.settled() > before or self.is_done(), 60, f"work after {fault.__name__}"
                )
                resumed[fault.__name__] = round(time.monotonic() - began, 1)
                eventually(self.is_done, 90 + self.photos / 50, f"the wave of {fault.__name__}")
                self.signal(self.workers, signal.SIGCONT)
        self.check()
        return resumed

    def send(self, number):
        def put(i):
            self.s3.put(self.bucket, f"in/claim-{i // 4}/{i}.jpg", texture(i))

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(put, range(self.sent, self.sent + number)))
        self.sent += number

    def settled(self):
        return self.product.count("photos WHERE state != 'waiting'")

    def is_done(self):
        return self.settled() == self.sent

    def signal(self, workers, number):
        for worker in workers:
            os.kill(worker.pid, number)

    def kill_workers(self):
        """Starting them again is a supervisor's job, as `restart: unless-stopped` does it."""
        self.signal(self.workers, signal.SIGKILL)
        self.workers = [self.product.start(*command) for command in WORKERS]

    def freeze_worker(self):
        """As a machine that drops off the network and later comes back with stale leases."""
        holders = self.product.sql("SELECT pid FROM workers WHERE id IN (SELECT leased_by FROM photos)")
        self.signal([worker for worker in self.workers if (worker.pid,) in holders][:1], signal.SIGSTOP)

    def restart_redis(self):
        self.interrupt(self.redis)

    def flush_redis(self):
        self.redis.client.flushall()

    def restart_postgres(self):
        self.interrupt(self.postgres)

    def cut_off_s3(self):
        self.interrupt(self.relay)

    def interrupt(self, server):
        server.stop()
        time.sleep(self.outage_seconds)
        server.start()

    def double_messages(self):
        for _ in range(50):
            wake_workers(self.product.settings)

    def plant_poison(self):
        self.s3.put(self.bucket, "in/claim-0/poison.jpg", texture(10**7) + b"POISON")
        self.sent += 1
        self.send(12)

    def check(self):
        status, count = self.product.json("status"), self.product.count
        assert (status["received"], status["decided"], status["waiting"], status["failed"]) == (
            self.sent,
            self.sent - 1,
            0,
            1,
        )
        assert self.product.sql("SELECT key FROM photos WHERE state = 'failed'") == [("in/claim-0/poison.jpg",)]
        assert count("decisions") == count("(SELECT DISTINCT photo_id FROM decisions) d") == self.sent - 1
        assert count("decisions WHERE outcome = 'unreadable'") == 0
        assert status["expert_load"]["seen"] == self.sent - 1
        assert count("review_queue WHERE ready") == count("claims")
        assert count("tau_versions") == 1, "two beats must not recalibrate twice"
        assert [one.log.read_text()[-2000:] for one in (*self.workers, *self.beats) if one.poll() is not None] == []
        assert not any("result store" in beat.log.read_text() for beat in self.beats), "beat must await no result"
        assert "2 nodes online" in self.product.run("celery", "inspect", "ping", "--timeout", 3)
