"""A small season, from monitoring through learning to payment, with a real model, S3, Celery and Postgres."""

from collections import Counter
from datetime import date, timedelta
from decimal import Decimal

import httpx

from tests.support.servers import eventually

# So that a few dozen plots are enough for a certificate and a candidate.
SMALL = "recall_floor=0.8 confidence=0.8 audit_share=0.5 refit_claims=8 most_damaged_among_cleared=0.25"


class LiveSeason:
    def __init__(self, product, s3, crop, plots):
        """`plots` gives each claim's name its weekly photos, and its cause of damage or None."""
        self.product, self.s3, self.crop, self.plots, self.bucket = product, s3, crop, plots, s3.new_bucket()

    def run(self):
        self.start()
        end = date.today() + timedelta(days=30)
        self.send_manifest("crop,season_end,sum_insured", f"{self.crop},{end},1000")
        for week in range(max(len(photos) for photos, _ in self.plots.values())):
            for name, (photos, _) in self.plots.items():
                self.s3.put(self.bucket, f"{name}/week-{week}.jpg", photos[week])
            self.product.run("import", f"s3://{self.bucket}")
            self.await_scores()
        queued_in_season = self.product.count("review_queue")
        self.send_manifest("complete", "yes")
        self.review_while(lambda: self.product.count("review_queue WHERE priority <= 2"))
        self.product.run("celery", "call", "cropclaim.refit")
        candidate = eventually(
            lambda: not (shown := self.call("GET", "/candidate"))["awaited"] and shown, 300, "a candidate"
        )
        if not candidate["comparison"]["worse"]:
            self.call("POST", "/candidate/promotion", json={"bundle": candidate["comparison"]["candidate"]})
        self.await_scores()
        self.product.run("tau", "recalibrate")
        self.review_while(lambda: self.product.count("review_queue"))
        return self.figures() | {"queued_in_season": queued_in_season, "comparison": candidate["comparison"]}

    def start(self):
        product = self.product
        product.run("policy", "set", "uncovered_perils=", "second_opinion_share=0", *SMALL.split())
        product.run("users", "add", "boss", "--role", "supervisor")
        product.serve()
        product.workers(1)
        product.start("beat")
        token = product.run("users", "token", "boss").strip()
        self.client = httpx.Client(
            base_url=f"{product.url}/api", headers={"Authorization": f"Bearer {token}"}, timeout=60
        )

    def call(self, method, path, **options):
        return self.client.request(method, path, **options).raise_for_status().json()

    def send_manifest(self, header, cells):
        rows = [f"claim,{header}", *(f"{name},{cells}" for name in self.plots)]
        self.call("POST", "/uploads", files={"files": ("manifest.csv", "\n".join(rows).encode())})

    def await_scores(self):
        eventually(lambda: not self.product.count("photos WHERE state = 'waiting'"), 600, "the scores")

    def review_while(self, has_work):
        while has_work():
            claim = self.call("GET", f"/claims/{self.call('POST', '/queue/next')['claim_id']}")
            cause = self.plots[claim["name"]][1]
            answer = {"finding": "damaged" if cause else "healthy", "cause": cause, "extent": 40, "crop": self.crop}
            self.call("POST", f"/claims/{claim['id']}/assessments", json=answer | {"evidence": claim["evidence"]})

    def figures(self):
        batch = self.call("GET", f"/payment-batches/{self.call('POST', '/payment-batches')['batch']}")
        states = self.product.sql("SELECT name, reason, payment FROM claims")
        return {
            "plots": len(self.plots),
            "damaged": sum(bool(cause) for _, cause in self.plots.values()),
            "reviews": self.product.count("assessments"),
            "claims": dict(Counter(f"{reason}, {payment}" for _, reason, payment in states)),
            "damaged_cleared": sum(reason == "cleared" and bool(self.plots[name][1]) for name, reason, _ in states),
            "paid_wrongly": sum(not self.plots[row["claim"]][1] or Decimal(row["amount"]) != 400 for row in batch),
            "active": self.call("GET", "/tau")["bundle"],
        }
