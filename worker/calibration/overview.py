"""Tau as people are shown it, on the command line and at the desk."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.certificates import Certificate, TauVersion
from schemas.labels import ClaimStatus
from schemas.policy import Policy
from schemas.reports import GroupOverview, TauOverview
from schemas.tables.claims import assessments, claim_events
from worker.calibration.audits import load_audits
from worker.calibration.evidence import evidence_by_group
from worker.calibration.hours import review_load
from worker.calibration.planning import plan
from worker.calibration.rule import least_trials
from worker.calibration.versions import load_restarts
from worker.claims.series import HIGHEST_TAU
from worker.policy.bundle_roles import manifest_of
from worker.policy.current import active_rules
from worker.policy.rules import CLEARING, ActiveRules


def tau_overview(connection: Connection) -> TauOverview:
    rules = active_rules(connection)
    version, policy = rules.version, rules.policy
    groups = [_group(rules, version, certificate) for certificate in version.certificates] if version else []
    fewest = min((group.more_damaged_needed for group in groups if group.more_damaged_needed), default=None)
    needed = 0 if rules.taus else fewest or least_trials(policy.recall_floor, 1 - policy.confidence)
    why_not = rules.lapsed or ""
    if fewest or not groups:
        why_not += f" A certificate needs at least {needed} more audits of damaged claims of one group."
    return TauOverview(
        certified=bool(rules.taus),
        why_not=None if rules.taus else why_not.strip(),
        more_damaged_needed=needed,
        bundle=rules.bundle,
        bundle_tau=manifest_of(connection, rules.bundle).cascade[0].tau if rules.bundle else None,
        recall_floor=policy.recall_floor,
        confidence=policy.confidence,
        audit_share=rules.audit_share,
        fast_track=policy.fast_track,
        version=version,
        groups=groups,
    )


def _group(rules: ActiveRules, version: TauVersion, certificate: Certificate) -> GroupOverview:
    tau, why_not = rules.taus.get(certificate.group), certificate.why_not
    if not why_not and (version.id, str(certificate.group), CLEARING) in rules.revoked:
        why_not = "Revoked: later audits contradict it."
    elif not why_not and tau is None:
        why_not = rules.lapsed or "Too many cleared claims would be damaged."
    return GroupOverview(
        **certificate.model_dump(exclude={"group", "tau", "why_not", "fast_track"}),
        group=str(certificate.group),
        tau=tau,
        why_not=why_not,
        fast_track=rules.fast_tracks.get(certificate.group),
        certified_tau=certificate.tau,
        fast_track_certified=certificate.fast_track,
    )


def plan_from_audits(connection: Connection, policy: Policy, claims_a_week: float | None) -> dict[str, Any]:
    """Plans review load from the audits. All groups are pooled, which is enough for planning and certifies nothing."""
    rules = replace(active_rules(connection), policy=policy)
    evidence = evidence_by_group(load_audits(connection, rules, rules.bundle or ""), rules, load_restarts(connection))
    scores = [(audit.score, audit.damaged) for own in evidence.values() for audit in own.sample]
    planned = plan(
        scores, policy, _claims_a_week(connection, rules) if claims_a_week is None else claims_a_week, HIGHEST_TAU
    )
    return planned | {"review_load": review_load(connection, rules)}


def _claims_a_week(connection: Connection, rules: ActiveRules) -> float:
    """How many claims have lately come up for a person or been cleared in a week, each as often as it did."""
    lately = (
        claim_events.c.at >= rules.now - timedelta(weeks=4),
        claim_events.c.status.in_((ClaimStatus.IN_REVIEW, ClaimStatus.NO_DAMAGE_FOUND)),
    )
    came_up, first = connection.execute(
        sa.select(sa.func.count(claim_events.c.claim_id.distinct()), sa.func.min(claim_events.c.at)).where(*lately)
    ).one()
    if not came_up:
        return 0
    answers = sa.select(sa.func.count() - sa.func.count(assessments.c.claim_id.distinct())).where(
        assessments.c.at >= first
    )
    return float(
        (came_up + connection.execute(answers).scalar_one()) / max(1, (rules.now - first) / timedelta(weeks=1))
    )
