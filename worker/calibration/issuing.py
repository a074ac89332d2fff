"""Turns audits into certificates, and finds the certificates that later audits contradict. No I/O."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from schemas.certificates import Certificate, Group, TauVersion
from schemas.policy import Policy
from worker.calibration import rule
from worker.inference.readout import log_odds
from worker.policy.rules import CLEARING, FAST_TRACK, ActiveRules, perils_key

# How long recalibration waits for an audit before it goes on and assumes the worst of it.
GRACE = timedelta(days=14)
DAMAGED_AUDITS_WANTED = 300
# Smaller groups than this do not keep the audit share up for everyone.
GROUP_THAT_MATTERS = 0.05
FALSE_ALARMS_A_YEAR = 0.05


class Audit(NamedTuple):
    id: int
    drawn_at: datetime
    share: float
    group: Group
    score: float
    damaged: bool | None  # None until it is answered blind.
    covered_score: float = 0
    covered: bool = False
    uncovered_perils: str = ""
    # The Expert's confidence in its cause, and whether the agronomist agreed.
    named: tuple[float, bool] | None = None


class Contradiction(NamedTuple):
    version_id: int
    group: str
    track: str
    audit_id: int


# For each group and track, its last revoked version and the first audit drawn after the revocation's cause.
Restarts = Mapping[tuple[str, str], tuple[int, int]]


def complete_draws(audits: Sequence[Audit], now: datetime) -> Sequence[Audit]:
    """Audits in order of draw, up to the first that may still be answered.

    Those that happen to finish early are no random sample, so none drawn after it counts yet.
    """
    waiting = (i for i, audit in enumerate(audits) if audit.damaged is None and now < audit.drawn_at + GRACE)
    return audits[: next(waiting, len(audits))]


def issue(audits: Sequence[Audit], rules: ActiveRules, restarts: Restarts, author: str) -> TauVersion:
    """Makes a tau version with a certificate for each group.

    `audits` are those scored by the active bundle, in order of draw.
    """
    policy, now = rules.policy, rules.now
    recent = [audit for audit in audits if audit.drawn_at >= now - timedelta(days=policy.window_days)]
    evidence = complete_draws(recent, now)
    by_group = _by_group(evidence)
    ceiling = rules.version.ceiling if rules.version else None

    def since_restart(group: Group, track: str) -> list[Audit]:
        return [audit for audit in by_group[group] if audit.id >= restarts.get((str(group), track), (0, 0))[1]]

    certificates = [
        _certificate(group, since_restart(group, CLEARING), policy, ceiling).model_copy(
            update={"fast_track": _fast_track(since_restart(group, FAST_TRACK), policy) if group.crop else None}
        )
        for group in sorted({audit.group for audit in recent})
    ]
    answered = [audit for audit in evidence if audit.damaged is not None]
    return TauVersion(
        created_at=now,
        expires_at=now + timedelta(days=policy.certificate_days),
        author=author,
        bundle=rules.bundle or "",
        recall_floor=policy.recall_floor,
        confidence=policy.confidence,
        by_region=policy.groups == "crop_and_region",
        uncovered_perils=policy.uncovered_perils,
        fast_track_precision=policy.fast_track_precision,
        audit_share=_audit_share(certificates, by_group, policy),
        certificates=certificates,
        ceiling=ceiling,
        earlier_ceilings=rules.version.earlier_ceilings if rules.version else [],
        first_audit=evidence[0].id if evidence else 0,
        last_audit=evidence[-1].id if evidence else 0,
        sentinel_temperature=_temperature([(audit.score, bool(audit.damaged)) for audit in answered]),
        expert_temperature=_temperature([audit.named for audit in answered if audit.named]),
    )


def contradictions(
    versions: Sequence[TauVersion], audits: Sequence[Audit], rules: ActiveRules, restarts: Restarts
) -> list[Contradiction]:
    """For each group and track, the oldest of `versions` (given oldest first) that audits drawn since disprove."""
    answered = _by_group(a for a in complete_draws(audits, rules.now) if a.damaged is not None)
    versions_a_year = min(365, max(1, 365 * 86400 / rules.policy.recalibrate_seconds))
    found: dict[tuple[str, str], Contradiction] = {}
    for version in (version for version in versions if version.copy_of is None):
        promises = [(c, track) for c in version.certificates for track in (CLEARING, FAST_TRACK) if _promises(c, track)]
        for certificate, track in promises:
            key = (str(certificate.group), track)
            if key in found or version.id <= restarts.get(key, (0, 0))[0]:
                continue
            fresh = [audit for audit in answered[certificate.group] if audit.id > version.last_audit]
            trials, allowed = _trials(version, certificate, track, fresh)
            risk = FALSE_ALARMS_A_YEAR / (versions_a_year * len(promises))
            if (position := rule.contradicted_at((error for _, error in trials), allowed, risk)) is not None:
                found[key] = Contradiction(version.id, *key, trials[position][0])
    return list(found.values())


def estimates(audits: Sequence[Audit], tau: float) -> dict[str, float]:
    """The share of claims that `tau` routes, and the share of the rest that are damaged."""
    answered = [audit for audit in audits if audit.damaged is not None]
    scores, damaged = [audit.score for audit in answered], [bool(audit.damaged) for audit in answered]
    return {
        "expert_load": sum(audit.score >= tau for audit in audits) / max(1, len(audits)),
        "damaged_among_cleared": rule.damaged_among_cleared(scores, damaged, tau),
    }


def _promises(certificate: Certificate, track: str) -> bool:
    return (certificate.tau if track == CLEARING else certificate.fast_track) is not None


def _trials(
    version: TauVersion, certificate: Certificate, track: str, fresh: Sequence[Audit]
) -> tuple[list[tuple[int, bool]], float]:
    """Each audit that tests the promise, with whether it was an error; and the error rate that was promised."""
    if track == CLEARING:
        return [(a.id, a.score < (certificate.tau or 0)) for a in fresh if a.damaged], 1 - version.recall_floor
    alike = (audit for audit in fresh if audit.uncovered_perils == perils_key(version.uncovered_perils))
    confirmed = [(a.id, not a.covered) for a in alike if a.covered_score > (certificate.fast_track or 0)]
    return confirmed, 1 - version.fast_track_precision


def _by_group(audits: Iterable[Audit]) -> dict[Group, list[Audit]]:
    groups = defaultdict(list)
    for audit in audits:
        groups[audit.group].append(audit)
    return groups


def _certificate(group: Group, audits: Sequence[Audit], policy: Policy, ceiling: float | None) -> Certificate:
    damaged = [audit.score for audit in audits if audit.damaged]
    unfinished = [audit.score for audit in audits if audit.damaged is None]
    counted = Certificate(
        group=group,
        audits=len(audits),
        damaged=len(damaged),
        unfinished=len(unfinished),
        damaged_scores=sorted(damaged),
        unfinished_scores=sorted(unfinished),
    )
    if not group.crop:
        return counted.model_copy(update={"why_not": "Claims of no known crop are never cleared."})
    certified = rule.certify(damaged, policy.recall_floor, policy.confidence, unfinished)
    if certified is None:
        short = rule.least_trials(policy.recall_floor, 1 - policy.confidence) - len(damaged)
        audits_short = math.ceil(short * len(audits) / len(damaged)) if damaged else None
        why_not = f"It needs {short} more damaged audits" + (
            f", about {audits_short} audits in all." if damaged else "."
        )
        return counted.model_copy(
            update={"more_damaged_needed": short, "more_audits_needed": audits_short, "why_not": why_not}
        )

    # A lower tau only adds recall, so it may be searched for freely.
    lower = sorted({score for score in damaged if score <= certified.tau} | {certified.tau}, reverse=True)
    cap = policy.most_damaged_among_cleared
    tau = next((tau for tau in lower if estimates(audits, tau)["damaged_among_cleared"] <= cap), None)
    if tau is None:
        return counted.model_copy(update={"why_not": f"More than {cap:.0%} of the claims it cleared would be damaged."})
    applied = tau if ceiling is None else min(tau, ceiling)
    return counted.model_copy(update={"tau": tau, "recall_bound": certified.recall_bound} | estimates(audits, applied))


def _fast_track(audits: Sequence[Audit], policy: Policy) -> float | None:
    alike = [audit for audit in audits if audit.uncovered_perils == perils_key(policy.uncovered_perils)]
    scores, right = [audit.covered_score for audit in alike], [audit.covered for audit in alike]
    return rule.certify_precision(scores, right, policy.fast_track_precision, policy.confidence)


def _audit_share(certificates: Sequence[Certificate], by_group: dict[Group, list[Audit]], policy: Policy) -> float:
    """The share that keeps enough damaged audits in the window for the weakest group that matters."""
    total = sum(certificate.audits for certificate in certificates)
    needed = []
    for certificate in (c for c in certificates if c.group.crop and c.audits >= GROUP_THAT_MATTERS * total):
        damaged_claims = sum(1 / audit.share for audit in by_group[certificate.group] if audit.damaged)
        needed.append(1 if certificate.tau is None else DAMAGED_AUDITS_WANTED / damaged_claims)
    return max(policy.least_audit_share, min(policy.audit_share, max(needed, default=1)))


def _temperature(stated: Sequence[tuple[float, bool]]) -> float:
    if not stated:
        return 1.0
    margins = log_odds(np.array([p for p, _ in stated])) * np.where([true for _, true in stated], 1, -1)

    def cost(log_temperature: float) -> float:
        return float(np.logaddexp(0, -margins / math.exp(log_temperature)).sum() + 2 * log_temperature**2)

    return math.exp(minimize_scalar(cost, bounds=(-1.5, 3), method="bounded").x)
