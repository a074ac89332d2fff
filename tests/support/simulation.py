"""Seasons of claims through the product's own draw, recalibration and revocation, with the true recall known."""

import csv
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from random import Random

import numpy as np
from more_itertools import map_reduce

from schemas.certificates import Group
from schemas.labels import Outcome
from schemas.policy import Policy
from worker.calibration.contradicting import contradictions
from worker.calibration.evidence import Audit, Restart
from worker.calibration.issuing import issue
from worker.claims.series import audit_score
from worker.claims.suggestion import ScoredPhoto
from worker.policy.rules import CLEARING, ActiveRules

GROUP, START = Group("maize", False), datetime(2026, 1, 1, tzinfo=UTC)
# With no cap, under which Eyes on the Ground would have no certificate to test.
NO_CERTIFICATE = ActiveRules(START, Policy(most_damaged_among_cleared=1), "bundle", None)


@dataclass(frozen=True)
class Population:
    scores: np.ndarray
    damaged: np.ndarray

    @staticmethod
    @cache
    def drawn():
        draw = np.random.default_rng(0)
        damaged = draw.random(50_000) < 0.4
        return Population(1 / (1 + np.exp(-draw.normal(np.where(damaged, 1.5, -1.5), 1.3))), damaged)

    @staticmethod
    def eyes_on_the_ground(path):
        """A claim is a site's season, scored as a series in order of growth stage."""
        with path.open() as file:
            rows = sorted(csv.DictReader(file), key=lambda row: "SVFM".index(row["stage"]))
        claims = map_reduce(rows, lambda row: (row["site_id"], row["season"])).values()
        series = (
            [ScoredPhoto(0, START.date(), Outcome.UNCERTAIN, float(row["p_damaged"])) for row in own] for own in claims
        )
        damaged = [any(row["damage"] != "G" for row in own) for own in claims]
        return Population(np.array(list(map(audit_score, series))), np.array(damaged))

    def recall(self, tau):
        return float((self.scores[self.damaged] >= tau).mean())

    def shifted(self, tau, recall):
        """Every score lowered by one factor, just far enough that `tau` has this recall."""
        return Population(self.scores * tau / np.quantile(self.scores[self.damaged], 1 - recall), self.damaged)


def one_certificate(population, damaged_claims, draw):
    """Whether the certified tau, and the plain empirical one, break the floor."""
    scores = draw.choice(population.scores[population.damaged], damaged_claims)
    audits = [Audit(i, START, 1, GROUP, score, True, START) for i, score in enumerate(scores.tolist(), 1)]
    (certificate,) = issue(audits, NO_CERTIFICATE, [], "simulation").certificates
    empirical = np.sort(scores)[round(0.05 * damaged_claims)]
    return population.recall(certificate.tau) < 0.95, population.recall(empirical) < 0.95


@dataclass
class Year:
    recalls: list = field(default_factory=list)
    audit_shares: list = field(default_factory=list)
    false_alarm: bool = False
    damaged_audits_to_catch: float = float("inf")


def year(population, seed, finishing="at once", shift_week=None, claims_a_week=300):
    """52 weekly rounds. With `finishing` late or never, it is audits of low scores that lag, as in a ranked queue."""
    chance, result = Random(seed), Year()
    rules, versions, restarts, drawn, shifted_at = NO_CERTIFICATE, [], [], [], None
    low = np.median(population.scores)
    for week in range(52):
        if week == shift_week:
            population, shifted_at = population.shifted(rules.taus[GROUP], 0.8), len(drawn)
        result.audit_shares.append(rules.audit_share)
        for _ in range(claims_a_week):
            if rules.draws_audit(chance):
                i = chance.randrange(len(population.scores))
                lags = (
                    finishing != "at once"
                    and population.scores[i] < low
                    and chance.random() < (0.6 if finishing == "late" else 0.05)
                )
                wait = timedelta(weeks=(chance.randint(1, 5) if finishing == "late" else 999) * bool(lags))
                audit = Audit(
                    len(drawn) + 1,
                    rules.now,
                    rules.audit_share,
                    GROUP,
                    float(population.scores[i]),
                    bool(population.damaged[i]),
                )
                drawn.append((audit, rules.now + wait + timedelta(hours=1)))
        rules = replace(rules, now=rules.now + timedelta(weeks=1))
        oldest = rules.now - timedelta(days=rules.policy.window_days)
        audits = [
            a._replace(answered_at=answered_at) if answered_at < rules.now else a._replace(damaged=None)
            for a, answered_at in drawn
            if a.drawn_at >= oldest
        ]

        for found in contradictions([v for v in versions if v.created_at >= oldest], audits, rules, restarts):
            if found.track == CLEARING and shifted_at is not None:
                result.damaged_audits_to_catch = sum(audit.damaged for audit, _ in drawn[shifted_at : found.audit_id])
                return result
            result.false_alarm |= population.recall(versions[found.version_id - 1].certificates[0].tau) >= 0.95
            restarts.append(Restart(found.group, found.track, len(versions), rules.now))
        versions.append(issue(audits, rules, restarts, "simulation").model_copy(update={"id": len(versions) + 1}))
        rules = replace(rules, version=versions[-1])
        if GROUP in rules.taus:
            result.recalls.append(population.recall(rules.taus[GROUP]))
    return result
