"""Compares a candidate bundle with the active one, on the same photos and the same blind audits."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score
from sqlalchemy import Connection

from schemas.labels import EXPERT_ROUTES, REJECTED_ROUTES, Finding, Outcome
from schemas.tables.governance import audits, shadow_decisions
from schemas.tables.ledger import decisions
from worker.claims.queries import audit_answers
from worker.db.photo_queries import is_usable
from worker.db.rows import fetch_all, select_row
from worker.scoring.shadow import ShadowDecision

# A candidate that sends more healthy claims to review is worse only if chance is this unlikely to explain it.
LOAD_SIGNIFICANCE = 0.05


def compare_bundles(connection: Connection, active: str, candidate: str, floor: float) -> dict[str, Any]:
    answers = audit_answers(connection, sa.select(audits.c.claim_id))
    sides = [_answers(connection, bundle) for bundle in (active, candidate)]
    shared = sides[0].keys() & sides[1].keys()
    audited = [audit for audit in answers.values() if shared.intersection(audit.photo_ids)]
    damaged = [audit.finding == Finding.DAMAGED for audit in audited]

    figures, routed = [], []
    for side in sides:
        claims = [[side[i] for i in audit.photo_ids if i in shared] for audit in audited]
        routed.append([any(photo.outcome != Outcome.HEALTHY for photo in claim) for claim in claims])
        by_truth = defaultdict(list)
        for is_damaged, is_routed in zip(damaged, routed[-1], strict=True):
            by_truth[is_damaged].append(is_routed == is_damaged)
        scores = [max(photo.p_damaged or 0 for photo in claim) for claim in claims]
        figures.append(
            {
                "recall": _mean(by_truth[True]),
                "healthy_passed": _mean(by_truth[False]),
                "auroc": float(roc_auc_score(damaged, scores)) if len(set(damaged)) == 2 else None,
                "expert_load": _mean([side[i].route in EXPERT_ROUTES for i in shared]),
                "unrecognised": _mean([side[i].route in REJECTED_ROUTES for i in shared]),
            }
        )
    said = [{i: (side[i].outcome, side[i].crop, side[i].condition) for i in shared} for side in sides]
    return {
        "active": active,
        "candidate": candidate,
        "photos": len(shared),
        "agreement": _mean([said[0][i] == said[1][i] for i in shared]),
        "audits": len(audited),
        "damaged_audits": sum(damaged),
        "active_figures": figures[0],
        "candidate_figures": figures[1],
        "worse": why_worse(damaged, routed[0], routed[1], figures[0]["unrecognised"] or 0, floor),
    }


def why_worse(
    damaged: list[bool], active: list[bool], candidate: list[bool], active_unrecognised: float, floor: float
) -> str | None:
    """Why a candidate bundle is worse than the active one, if it is.

    `active` and `candidate` say which audited claims each would send to a person.
    """
    caught_before, caught_now = (
        sum(d and r for d, r in zip(damaged, routed, strict=True)) for routed in (active, candidate)
    )
    # A bundle that abstains on most photos misses nothing and is of no use. Its successor need only meet the floor.
    to_match = min(caught_before, floor * sum(damaged)) if active_unrecognised > 0.5 else caught_before
    if caught_now < to_match:
        return f"it catches {caught_now} of {sum(damaged)} damaged audits, and the active bundle {caught_before}."
    healthy = [
        (before, now) for d, before, now in zip(damaged, active, candidate, strict=True) if not d and before != now
    ]
    lost = sum(now for _, now in healthy)
    if (
        caught_now <= caught_before
        and lost
        and binomtest(lost, len(healthy), alternative="greater").pvalue < LOAD_SIGNIFICANCE
    ):
        return f"it sends {2 * lost - len(healthy)} more healthy audits to review, and catches no more damage."
    return None


def _answers(connection: Connection, bundle: str) -> dict[int, ShadowDecision]:
    """What a bundle said of each photo that a trial has touched, whether it decided or only shadowed."""
    tried = decisions.c.photo_id.in_(sa.select(shadow_decisions.c.photo_id))
    queries = [
        select_row(ShadowDecision, table).where(table.c.bundle == bundle, is_usable(table), where)
        for table, where in ((shadow_decisions, sa.true()), (decisions, tried))
    ]
    return {row.photo_id: row for query in queries for row in fetch_all(connection, ShadowDecision, query)}


def _mean(values: list[bool]) -> float | None:
    return sum(values) / len(values) if values else None
