"""Compares a candidate bundle with the active one, on the same blind audits, each under the tau that those certify."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import sqlalchemy as sa
from scipy.stats import binomtest, mannwhitneyu
from sqlalchemy import Connection

from schemas.labels import EXPERT_ROUTES, REJECTED_ROUTES, UNSETTLED, Outcome, Route
from schemas.reports import BundleComparison, BundleFigures
from schemas.tables.claims import claims
from schemas.tables.governance import shadow_decisions
from schemas.tables.ledger import decisions
from worker.calibration.audits import bundles_compared, load_audits
from worker.calibration.evidence import Audit
from worker.calibration.hours import share_reviewed
from worker.calibration.issuing import issue
from worker.calibration.versions import load_restarts
from worker.db.database import count
from worker.db.photo_queries import is_usable
from worker.db.rows import fetch_all, select_row
from worker.policy.bundle_roles import manifest_of
from worker.policy.current import active_rules
from worker.policy.rules import ActiveRules

# A candidate that sends more healthy claims to review is worse only if chance is this unlikely to explain it.
LOAD_SIGNIFICANCE = 0.05


class Said(NamedTuple):
    photo_id: int
    outcome: Outcome
    crop: str | None
    condition: str | None
    route: Route | None


class Side(NamedTuple):
    """One bundle, with the rules that would apply if it were active and recalibrated now."""

    rules: ActiveRules
    audits: dict[int, Audit]
    photos: dict[int, Said]
    own_tau: float

    def routes(self, audit_id: int, by_certificate: bool) -> bool:
        audit = self.audits[audit_id]
        if not by_certificate:
            return max(audit.score, audit.highest) >= self.own_tau
        return not audit.score < self.rules.taus.get(self.rules.group(*audit.group), 0)


def compare_bundles(connection: Connection, active: str, candidate: str) -> BundleComparison:
    rules = active_rules(connection)
    sides = [_side(connection, rules, bundle) for bundle in (active, candidate)]
    shared = sides[0].photos.keys() & sides[1].photos.keys()
    audited = [one for one in sides[0].audits.values() if one.damaged is not None and one.id in sides[1].audits]
    damaged = [bool(audit.damaged) for audit in audited]
    # Until the audits certify either bundle, each is judged at its own tau.
    by_certificate = any(side.rules.taus for side in sides)
    routed = [[side.routes(audit.id, by_certificate) for audit in audited] for side in sides]
    unsettled = count(connection, sa.select(claims.c.id).where(claims.c.status.in_(UNSETTLED), claims.c.photos > 0))
    figures = [
        BundleFigures(
            certified=bool(side.rules.taus),
            recall=_mean([is_routed for is_routed, is_damaged in zip(own, damaged, strict=True) if is_damaged]),
            healthy_passed=_mean(
                [not is_routed for is_routed, is_damaged in zip(own, damaged, strict=True) if not is_damaged]
            ),
            review_load=share_reviewed(side.rules),
            hours=unsettled * share_reviewed(side.rules) * rules.policy.review_minutes / 60,
            auroc=_auroc([side.audits[audit.id] for audit in audited]),
            expert_load=_mean([side.photos[i].route in EXPERT_ROUTES for i in shared]),
            unrecognised=_mean([side.photos[i].route in REJECTED_ROUTES for i in shared]),
        )
        for side, own in zip(sides, routed, strict=True)
    ]
    if by_certificate:
        worse = why_dearer(damaged, routed[0], routed[1])
    else:
        worse = why_worse(damaged, routed[0], routed[1], figures[0].unrecognised or 0, rules.policy.recall_floor)
    return BundleComparison(
        active=active,
        candidate=candidate,
        photos=len(shared),
        agreement=_mean([sides[0].photos[i][:4] == sides[1].photos[i][:4] for i in shared]),
        audits=len(audited),
        damaged_audits=sum(damaged),
        active_figures=figures[0],
        candidate_figures=figures[1],
        worse=worse,
    )


def why_worse(
    damaged: list[bool], active: list[bool], candidate: list[bool], active_unrecognised: float, floor: float
) -> str | None:
    """Why a candidate is worse than the active bundle, if it is, where no certificate vouches for either.

    `active` and `candidate` say which audited claims each would send to a person.
    """
    caught_before, caught_now = (
        sum(d and r for d, r in zip(damaged, routed, strict=True)) for routed in (active, candidate)
    )
    # A bundle that abstains on most photos misses nothing and is of no use. Its successor need only meet the floor.
    to_match = min(caught_before, floor * sum(damaged)) if active_unrecognised > 0.5 else caught_before
    if caught_now < to_match:
        return f"it catches {caught_now} of {sum(damaged)} damaged audits, and the active bundle {caught_before}."
    return why_dearer(damaged, active, candidate) if caught_now <= caught_before else None


def why_dearer(damaged: list[bool], active: list[bool], candidate: list[bool]) -> str | None:
    """Why a candidate costs more reviews, if it does. Under certificates both keep the floor, so only that counts."""
    differing = [now for d, before, now in zip(damaged, active, candidate, strict=True) if not d and before != now]
    lost = sum(differing)
    if lost and binomtest(lost, len(differing), alternative="greater").pvalue < LOAD_SIGNIFICANCE:
        return f"it sends {2 * lost - len(differing)} more healthy audits to review."
    return None


def _side(connection: Connection, rules: ActiveRules, bundle: str) -> Side:
    audits = load_audits(connection, rules, bundle)
    as_active = replace(rules, bundle=bundle, revoked=frozenset())
    version = issue(
        audits, as_active, load_restarts(connection), "", bundles_compared(connection, rules, bundle, audits)
    )
    tried = decisions.c.photo_id.in_(sa.select(shadow_decisions.c.photo_id))
    queries = [
        select_row(Said, table).where(table.c.bundle == bundle, is_usable(table), where)
        for table, where in ((shadow_decisions, sa.true()), (decisions, tried))
    ]
    said = {row.photo_id: row for query in queries for row in fetch_all(connection, Said, query)}
    own_tau = manifest_of(connection, bundle).cascade[0].tau
    return Side(replace(as_active, version=version), {audit.id: audit for audit in audits}, said, own_tau)


def _auroc(audits: Sequence[Audit]) -> float | None:
    damaged, healthy = ([audit.highest for audit in audits if audit.damaged == kind] for kind in (True, False))
    return (
        float(mannwhitneyu(damaged, healthy).statistic / (len(damaged) * len(healthy))) if damaged and healthy else None
    )


def _mean(values: list[bool]) -> float | None:
    return sum(values) / len(values) if values else None
