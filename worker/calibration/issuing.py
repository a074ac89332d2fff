"""Turns audits into certificates. No I/O."""

import math
from collections.abc import Mapping, Sequence
from datetime import timedelta

import numpy as np
from scipy.optimize import minimize_scalar

from schemas.certificates import Certificate, Group, TauVersion
from schemas.policy import Policy
from worker.calibration import rule
from worker.calibration.evidence import DAMAGED_AUDITS_WANTED, Audit, Evidence, Restart, evidence_by_group
from worker.claims.series import HIGHEST_TAU
from worker.inference.readout import log_odds
from worker.policy.rules import CLEARING, FAST_TRACK, ActiveRules, perils_key

# Smaller groups than this do not keep the audit share up for everyone.
GROUP_THAT_MATTERS = 0.05


def issue(
    audits: Sequence[Audit], rules: ActiveRules, restarts: Sequence[Restart], author: str, bundles_compared: int = 1
) -> TauVersion:
    """Makes a tau version with a certificate for each group. `audits` are as the active bundle scores them."""
    policy, now = rules.policy, rules.now
    evidence, for_fast_track = (evidence_by_group(audits, rules, restarts, track) for track in (CLEARING, FAST_TRACK))
    ceiling = rules.version.ceiling if rules.version else None
    confidence = 1 - (1 - policy.confidence) / bundles_compared
    certificates = [
        _certificate(group, own, policy, confidence, ceiling).model_copy(
            update={"fast_track": _fast_track(for_fast_track[group].sample, policy) if group.crop else None}
        )
        for group, own in evidence.items()
    ]
    counted = [audit for own in evidence.values() for audit in own.sample]
    answered = [audit for audit in counted if audit.damaged is not None]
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
        audit_share=_audit_share(certificates, evidence),
        scores_series=True,
        bundles_compared=bundles_compared,
        certificates=certificates,
        ceiling=ceiling,
        earlier_ceilings=rules.version.earlier_ceilings if rules.version else [],
        first_audit=min((audit.id for audit in counted), default=0),
        last_audit=max((audit.id for audit in counted), default=0),
        sentinel_temperature=_temperature([(audit.highest, bool(audit.damaged)) for audit in answered]),
        expert_temperature=_temperature([audit.named for audit in answered if audit.named]),
    )


def estimates(audits: Sequence[Audit], tau: float) -> dict[str, float]:
    """The share of claims that `tau` routes, and the share of the rest that are damaged."""
    answered = [audit for audit in audits if audit.damaged is not None]
    scores, damaged = [audit.score for audit in answered], [bool(audit.damaged) for audit in answered]
    return {
        "expert_load": sum(audit.score >= tau for audit in audits) / max(1, len(audits)),
        "damaged_among_cleared": rule.damaged_among_cleared(scores, damaged, tau),
    }


def _certificate(
    group: Group, evidence: Evidence, policy: Policy, confidence: float, ceiling: float | None
) -> Certificate:
    audits = evidence.sample
    damaged = [audit.score for audit in audits if audit.damaged]
    unfinished = [audit.score for audit in audits if audit.damaged is None]
    counted = Certificate(
        group=group,
        audits=len(audits),
        damaged=len(damaged),
        unfinished=len(unfinished),
        damaged_scores=sorted(damaged),
        # Damage that was found outside the sample counts where it is a miss, and never in tau's favour.
        unfinished_scores=sorted([*unfinished, *(audit.score for audit in evidence.later if audit.damaged)]),
    )
    if not group.crop:
        return counted.model_copy(update={"why_not": "Claims of no known crop are never cleared."})
    certified = rule.certify(damaged, policy.recall_floor, confidence, counted.unfinished_scores)
    if certified is None:
        short = rule.least_trials(policy.recall_floor, 1 - confidence) - len(damaged)
        audits_short = math.ceil(short * len(audits) / len(damaged)) if damaged else None
        why_not = f"It needs {short} more damaged audits" + (
            f", about {audits_short} audits in all." if damaged else "."
        )
        return counted.model_copy(
            update={"more_damaged_needed": short, "more_audits_needed": audits_short, "why_not": why_not}
        )

    # A lower tau only adds recall, so it may be searched for freely.
    highest = min(certified.tau, HIGHEST_TAU)
    lower = sorted({score for score in damaged if score <= highest} | {highest}, reverse=True)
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


def _audit_share(certificates: Sequence[Certificate], evidence: Mapping[Group, Evidence]) -> float:
    """The share that keeps enough damaged audits in the window for the weakest group that matters."""
    claims = {group: sum(1 / audit.share for audit in (*own.sample, *own.later)) for group, own in evidence.items()}
    needed = [
        1 if one.tau is None else DAMAGED_AUDITS_WANTED / (claims[one.group] * one.damaged / one.audits)
        for one in certificates
        if one.group.crop and claims[one.group] >= GROUP_THAT_MATTERS * sum(claims.values())
    ]
    return min(1, max(needed, default=1))


def _temperature(stated: Sequence[tuple[float, bool]]) -> float:
    if not stated:
        return 1.0
    margins = log_odds(np.array([p for p, _ in stated])) * np.where([true for _, true in stated], 1, -1)

    def cost(log_temperature: float) -> float:
        return float(np.logaddexp(0, -margins / math.exp(log_temperature)).sum() + 2 * log_temperature**2)

    return math.exp(minimize_scalar(cost, bounds=(-1.5, 3), method="bounded").x)
