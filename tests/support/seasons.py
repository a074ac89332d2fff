"""Seasons of weekly photos through the product's own ledger, schedule and API, with given scores and a given clock."""

import csv
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import cycle
from random import Random
from unittest.mock import patch

import numpy as np
from fastapi.testclient import TestClient
from more_itertools import chunked
from scipy.special import expit, logit, ndtr, ndtri

from cropclaim.web.app import create_app
from schemas.labels import Role
from tests.support.ledger import DARK, SOURCE, Ledger
from worker import clock
from worker.auth.credentials import issue_token
from worker.claims import audit_draw
from worker.jobs.catalogue import scheduled_calls
from worker.jobs.runs import run_job

WEEKS, WEEKS_BETWEEN_STARTS = 10, 26
DAMAGED, REPORTED, BLURRED = 0.3, 1 / 3, 0.03
# The share of a score's noise that all the photos of one plot have in common.
CORRELATION = 0.5
REVIEWERS, REVIEWS_A_DAY, REVIEWS_BETWEEN_JOBS = 6, 1080, 120
SUM_INSURED = 1000


def with_auc(auc):
    """Scores that tell a damaged photo from a healthy one this well, as calibrated probabilities."""
    distance = np.sqrt(2) * ndtri(auc)

    def scores(noise, shows_damage):
        return expit(distance * (noise + distance * shows_damage - distance / 2) + logit(shows_damage.mean()))

    return scores


def useless(noise, _):
    return ndtr(noise)


def eyes_on_the_ground(path):
    """That programme's real scores of healthy and of damaged photos, dealt out by rank."""
    with path.open() as file:
        rows = list(csv.DictReader(file))
    healthy, damaged = (
        [float(row["p_damaged"]) for row in rows if (row["damage"] == "G") == kind] for kind in (True, False)
    )
    return lambda noise, shows_damage: np.where(
        shows_damage, np.quantile(damaged, ndtr(noise)), np.quantile(healthy, ndtr(noise))
    )


@dataclass
class Season:
    """The truth. Damage shows from any week but the first, and half of it is worse by the last."""

    name: str
    onset: np.ndarray
    reports: np.ndarray
    extents: np.ndarray
    scores: np.ndarray
    blurred: np.ndarray
    week: int = 0

    @staticmethod
    def drawn(name, plots, scores, draw):
        onset = np.where(draw.random(plots) < DAMAGED, draw.integers(1, WEEKS, plots), WEEKS)
        noise = np.sqrt(CORRELATION) * draw.normal(size=(plots, 1)) + np.sqrt(1 - CORRELATION) * draw.normal(
            size=(plots, WEEKS)
        )
        first = 10 * draw.integers(2, 7, plots)
        extents = np.stack([first, first + 30 * draw.integers(0, 2, plots)], 1)
        given = scores(noise, np.arange(WEEKS) >= onset[:, None])
        return Season(name, onset, draw.random(plots) < REPORTED, extents, given, draw.random((plots, WEEKS)) < BLURRED)

    def claim(self, plot):
        return f"{self.name}-{plot}"

    def score_of(self, path):
        plot = int(path.partition("/")[0].rpartition("-")[2])
        return DARK if self.blurred[plot, self.week] else float(self.scores[plot, self.week])

    def answer(self, plot):
        if self.onset[plot] > self.week:
            return {"finding": "healthy"}
        return {
            "finding": "damaged",
            "cause": "drought",
            "extent": int(self.extents[plot, int(self.week == WEEKS - 1)]),
        }


class Programme:
    def __init__(self, product, plots, scores, seed=0):
        self.product, self.plots, self.scores, self.seed = product, plots, scores, seed
        self.now = datetime(2027, 3, 1, 8, tzinfo=UTC)

    def run(self, seasons=2):
        """Returns the figures of each season."""
        draw = np.random.default_rng(self.seed)
        with patch.object(clock, "now", self.tick), patch.object(audit_draw, "chance", Random(self.seed)):
            self.ledger = ledger = Ledger(self.product.db, self.product.settings)
            people = [ledger.user(f"reviewer{i}", Role.AGRONOMIST if i else Role.SUPERVISOR) for i in range(REVIEWERS)]
            *self.reviewers, self.office = (
                {"Authorization": f"Bearer {ledger.do(issue_token, one.name, '', '')[1]}"}
                for one in (*people, ledger.user("office", Role.SUPERVISOR))
            )
            with TestClient(create_app(ledger.db, ledger.settings)) as self.client:
                return [
                    self.run_season(Season.drawn(f"S{number}", self.plots, self.scores, draw))
                    for number in range(seasons)
                ]

    def tick(self):
        self.now += timedelta(microseconds=1)
        return self.now

    def call(self, method, path, who=None, **options):
        response = self.client.request(method, f"/api{path}", headers=who or self.office, **options)
        assert response.is_success, response.text
        return response.json()

    def send_manifest(self, header, rows):
        if rows:
            self.call("POST", "/uploads", files={"files": ("manifest.csv", "\n".join([header, *rows]).encode())})

    def run_season(self, season):
        start = self.now
        cover = f"{season.name},{start.date()},{start.date() + timedelta(weeks=WEEKS, days=-1)},maize,{SUM_INSURED}"
        enrolled = [
            f"{season.claim(plot)},P{plot},region {20 * plot // self.plots},{cover}" for plot in range(self.plots)
        ]
        self.send_manifest("claim,plot,region,season,season_start,season_end,crop,sum_insured", enrolled)
        for season.week in range(WEEKS):
            self.now = start + timedelta(weeks=season.week)
            self.photograph(season)
            reporting = np.flatnonzero(season.reports & (season.onset == season.week))
            self.send_manifest("claim,loss_reported", [f"{season.claim(plot)},{self.now.date()}" for plot in reporting])
            self.work_a_day(season)
        day = start + timedelta(weeks=WEEKS)
        self.now, expected_hours = day, None
        self.run_jobs()
        while self.work_a_day(season):
            expected_hours = expected_hours or self.call("GET", "/status")["review_load"]
            self.now = (day := day + timedelta(days=1))
        figures = self.figures(season, expected_hours) | {"days_to_settle": (day - start).days - 7 * WEEKS}
        self.now = start + timedelta(weeks=WEEKS_BETWEEN_STARTS)
        return figures

    def photograph(self, season):
        for plots in chunked(range(self.plots), 1000):
            self.ledger.receive(*(f"{season.claim(plot)}/week-{season.week}.jpg" for plot in plots), source=SOURCE)
            # The Expert is as sure of the damage as the score is.
            self.ledger.commit(self.ledger.lease(), season.score_of, expert=lambda score: score)

    def run_jobs(self):
        # Given scores come with no photos that a refit could learn from.
        for call in (call for call in scheduled_calls(self.ledger.settings) if call.name != "refit"):
            run_job(self.ledger.db, self.ledger.settings, call, when_due=True)

    def work_a_day(self, season):
        """Returns how many claims were answered. The day ends with a batch."""
        answered = idle = 0
        self.run_jobs()
        for reviewer in cycle(self.reviewers):
            if idle == REVIEWERS or answered == REVIEWS_A_DAY:
                break
            if not (claim_id := self.call("POST", "/queue/next", reviewer)["claim_id"]):
                idle += 1
                continue
            claim = self.call("GET", f"/claims/{claim_id}", reviewer)
            answer = season.answer(int(claim["name"].rpartition("-")[2])) | {"evidence": claim["evidence"]}
            self.call("POST", f"/claims/{claim_id}/assessments", reviewer, json=answer)
            self.now += timedelta(minutes=2 / REVIEWERS)
            answered, idle = answered + 1, 0
            if not answered % REVIEWS_BETWEEN_JOBS:
                self.run_jobs()
        self.call("POST", "/payment-batches")
        return answered

    def figures(self, season, load):
        def sql(columns, rest=""):
            return self.ledger.sql(f"SELECT {columns} FROM claims c {rest} WHERE c.season = '{season.name}'")

        answers = sql("c.name, a.task", "JOIN assessments a ON a.claim_id = c.id")
        paid = Counter()
        for name, amount in sql("c.name, p.amount", "JOIN payments p ON p.claim_id = c.id"):
            paid[name] += Decimal(amount)
        damaged = {season.claim(plot): season.answer(plot)["extent"] for plot in np.flatnonzero(season.onset < WEEKS)}
        reached = damaged.keys() & {name for name, _ in answers}
        owed = {name: SUM_INSURED * damaged[name] // 100 for name in reached}
        states = Counter(sql("c.reason, c.payment"))
        settled = (("cleared", "nothing_due"), ("assessed", "nothing_due"), ("assessed", "paid"))
        return {
            "reviews_a_plot": len(answers) / self.plots,
            "tasks": dict(Counter(task for _, task in answers)),
            "damaged_reached": round(len(reached) / len(damaged), 4),
            "cleared": states[settled[0]],
            "paid_wrongly": sum(paid[name] != owed.get(name, 0) for name in {*paid, *owed}),
            "stuck": self.plots - sum(states[state] for state in settled),
            "hours_foreseen_after_a_day": round(load["hours_to_come"]),
            "hours_after_that_day": round(
                self.call("GET", "/status")["review_load"]["hours_spent"] - load["hours_spent"]
            ),
        }
