"""Upload, correction and payment on S3, Celery and Postgres."""

import httpx

from tests.support.pictures import plot
from tests.support.servers import eventually


def test_a_claim_is_uploaded_corrected_paid_and_topped_up(service):
    service.run("policy", "set", "second_opinion_share=0")
    service.run("users", "add", "boss", "--role", "supervisor")
    service.serve()
    service.workers(1)
    api = httpx.Client(
        base_url=f"{service.url}/api",
        headers={"Authorization": f"Bearer {service.run('users', 'token', 'boss').strip()}"},
    )

    def upload_and_assess(seeds, extent, **fields):
        api.post(
            "/uploads", files=[("files", (f"{seed}.jpg", plot(seed, "drought"))) for seed in seeds], data=fields
        ).raise_for_status()
        eventually(lambda: not service.count("photos WHERE state = 'waiting'"), what="the scores")
        answer = {
            "finding": "damaged",
            "cause": "drought",
            "extent": extent,
            "evidence": api.get("/claims/1").json()["evidence"],
        }
        api.post("/claims/1/assessments", json=answer).raise_for_status()

    def pay():
        (row,) = api.get(f"/payment-batches/{api.post('/payment-batches').json()['batch']}").json()
        return row["claim"], row["payee"], row["amount"]

    upload_and_assess([1, 2], 10, claim="007", season="LR26", payee="0711", sum_insured="1000")
    assert pay() == ("007", "0711", "100.00")
    api.patch("/claims/1", json={"name": "C-7", "payee": "0722"}).raise_for_status()
    upload_and_assess([1, 2, 3], 80, claim="C-7")
    assert pay() == ("C-7", "0722", "700.00")
    assert (service.count("claims"), service.count("photos")) == (1, 3)
    service.run("explain", "007", "--pack", "pack.zip")
    assert "3 of 3 photos" in service.run("verify", "pack.zip")
