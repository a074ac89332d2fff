"""Celery's own commands and Flower, on real servers."""

import json
import signal

import httpx
import pytest
from celery import Celery

from tests.support.ledger import Ledger
from tests.support.pictures import plot, texture
from tests.support.product import Product
from tests.support.proxy import Relay
from tests.support.servers import eventually, free_port

JOBS = {"settle_claims", "recalibrate_tau", "check_certificates", "check_drift", "refit", "compare_greenness", "purge"}


def fill(s3, photos):
    bucket = s3.new_bucket()
    for number in range(photos):
        s3.put(bucket, f"c{number // 4}/{number}.jpg", texture(number))
    return f"s3://{bucket}"


def job_states(product):
    return {job["job"]: job["state"] for job in product.json("status")["jobs"]}


class TestOneWorkerWithNoBeat:
    @pytest.fixture(scope="class")
    @classmethod
    def running(cls, tmp_path_factory, cache, postgres, redis, s3):
        """Its store is slow, so that a few photos outlast a turn."""
        redis.client.flushall()
        with Relay(s3.port, delay=0.5) as relay, Product(tmp_path_factory.mktemp("celery"), cache) as product:
            product.on(postgres, redis, s3, s3_endpoint_url=relay.url, batch_size=1, keep_photos=False)
            product.workers(1, "celery", "worker")
            yield product

    def inspect(self, running, what):
        (found,) = json.loads(running.run("celery", "inspect", what, "--json")).values()
        return found

    def test_it_has_a_task_for_scoring_and_for_each_job(self, running):
        registered = {name.removeprefix("cropclaim.") for name in self.inspect(running, "registered")}
        assert registered == {*JOBS, "score", "list_source", "poll_sqs", "send_alerts"}

    def test_inspect_shows_the_scoring_task_which_queues_itself_until_all_is_scored(self, running, s3):
        running.run("import", fill(s3, 50))
        (active,) = eventually(lambda: self.inspect(running, "active"), what="an active task")
        assert (active["name"], active["delivery_info"]["routing_key"]) == ("cropclaim.score", "scoring")
        eventually(lambda: running.count("decisions") == 50, what="every photo")
        eventually(lambda: running.processes[0].log.read_text().count("Scored") > 1, what="a second turn")

    def test_no_job_runs_by_itself_and_doctor_says_so(self, running):
        (jobs,) = [
            check for check in json.loads(running.attempt("doctor", "--json").stdout) if "jobs" in check["check"]
        ]
        assert not jobs["ok"] and "cropclaim beat" in jobs["fix"]
        assert "settle_claims" not in job_states(running)

    def test_a_job_can_be_called_by_hand_and_its_result_read(self, running, redis):
        task_id = running.run("celery", "call", "cropclaim.recalibrate_tau").strip()
        results = Celery(backend=redis.url, set_as_current=False)
        assert results.AsyncResult(task_id).get(30) == {"version": 1, "certified_groups": 0}

    def test_flower_shows_the_worker_and_its_tasks(self, running):
        url = f"http://127.0.0.1:{(port := free_port())}"
        running.start("celery", "flower", "--address=127.0.0.1", f"--port={port}")
        eventually(lambda: httpx.get(f"{url}/workers?json=1").json()["data"][0]["status"], what="the worker")
        task_id = running.run("celery", "call", "cropclaim.check_drift").strip()
        eventually(lambda: "drifting" in httpx.get(f"{url}/task/{task_id}").text, what="the task's result")


def test_beat_has_every_job_run_by_a_worker_that_loads_no_model(service, s3):
    service.configure(watch=(source := fill(s3, 1))).run("model", "list")
    service.start("worker", "-Q", "maintenance")
    service.start("celery", "beat")
    expected = dict.fromkeys([*JOBS, f"list_source {source}"], "succeeded")
    eventually(lambda: job_states(service) == expected, what="each job")
    assert (service.count("photos WHERE state = 'waiting'"), service.count("workers")) == (1, 0)


def test_a_failing_job_is_retried_and_raises_an_alert_until_it_succeeds(service, s3):
    service.configure(watch=f"s3://{(bucket := s3.new_bucket() + '-later')}")
    worker = service.start("worker", "-Q", "maintenance")
    call = ("celery", "call", "cropclaim.list_source", "--args", json.dumps([f"s3://{bucket}"]))
    service.run(*call)
    (alert,) = eventually(lambda: service.json("status")["alerts"], what="an alert")
    assert f"There is no bucket named {bucket}" in alert and worker.log.read_text().count("will be tried again") == 3
    s3.client.create_bucket(Bucket=bucket)
    service.run(*call)
    eventually(lambda: not service.json("status")["alerts"], what="the alert to end")


def test_beat_recalibrates_when_the_policy_says_and_a_running_worker_uses_the_new_tau(service, s3, tiny):
    bucket = s3.new_bucket()
    service.configure(watch=f"s3://{bucket}", listing_seconds=1).run("model", "promote", tiny)
    ledger = Ledger(service.db, service.settings)
    ledger.policy(audit_share=1, second_opinion_share=0)
    ledger.complete(audits := {f"d{i}": 0.4 for i in range(59)} | {f"h{i}": 0.01 for i in range(10)})
    service.workers(1)
    service.start("beat")
    eventually(lambda: service.count("tau_versions"), what="a first version")
    user = ledger.user("a")
    for name in audits:
        ledger.answer(user, name, "damaged" if name.startswith("d") else "healthy")
    ledger.policy(audit_share=1e-9, least_audit_share=1e-9, quiet_days=3 / 86400, recalibrate_seconds=5)
    eventually(lambda: service.json("tau", "show")["certified"], what="a certificate")
    for number in (1, 5):
        s3.put(bucket, f"fine/{number}.jpg", plot(number))
    eventually(lambda: ledger.status("fine") == ("no_damage_found", "cleared"), what="a cleared claim")
    assert service.sql("SELECT DISTINCT tau FROM decisions WHERE runtime != 'given'") == [(0.4,)]


def test_a_worker_that_holds_a_message_outlives_redis(service, redis):
    worker = service.start("celery", "worker", "-Q", "maintenance")
    service.run("celery", "call", "cropclaim.purge", "--countdown", 600)
    eventually(lambda: redis.client.hlen("unacked"), what="the message to be taken")
    redis.stop()
    eventually(lambda: "Cannot connect" in worker.log.read_text() or worker.poll() is not None, what="the outage")
    redis.start()
    assert worker.poll() is None, worker.log.read_text()[-2000:]
    eventually(lambda: "1 node online" in service.run("celery", "inspect", "ping", "--timeout", 3), what="the worker")


def test_sigterm_finishes_the_batches_in_hand_and_gives_back_the_rest(service, s3):
    with Relay(s3.port, delay=0.3) as relay:
        service.run("import", fill(s3, 40))
        (worker,) = service.configure(s3_endpoint_url=relay.url, batch_size=2).workers(1)
        eventually(lambda: service.count("decisions"))
        worker.send_signal(signal.SIGTERM)
        assert worker.wait(30) == 0
    assert service.count("photos WHERE state = 'waiting'") > 0
    assert service.count("photos WHERE state = 'waiting' AND attempts > 0") == service.count("workers") == 0


@pytest.mark.slow
@pytest.mark.parametrize("command", [("beat",), ("worker", "-Q", "scoring"), ("celery", "--quiet", "worker")])
def test_without_a_broker_celery_does_not_start(product, command):
    assert "Set CROPCLAIM_BROKER_URL" in product.attempt(*command).stderr.splitlines()[-1]
