"""Turns audits into certificates, and finds the certificates that later audits contradict. No I/O."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from schemas.certificates import Certificate, Group, TauVersion, overlap
from schemas.policy import Policy
from worker.calibration import rule
from worker.claims.series import HIGHEST_TAU
from worker.inference.readout import log_odds
from worker.policy.rules import CLEARING, FAST_TRACK, ActiveRules, perils_key

# How long recalibration waits for an audit before it goes on and assumes the worst of it.
GRACE = timedelta(days=14)
DAMAGED_AUDITS_WANTED = 240
# How many audits may still be open in a sample, and how much larger that must make it.
FEW_OPEN, OPEN_SHARE, ENOUGH_OF_THEM = 3, 0.01, 0.8
GROWTH = 1.25
# Smaller groups than this do not keep the audit share up for everyone.
GROUP_THAT_MATTERS = 0.05
FALSE_ALARMS_A_YEAR = 0.05


class Audit(NamedTuple):
    id: int
    drawn_at: datetime
    share: float
    # With its region, whatever the policy groups by.
    group: Group
    # As `series.audit_score` gives it, on the photos that its answer covers.
    score: float
    damaged: bool | None  # None until it is answered blind.
    answered_at: datetime | None = None
    covered_score: float = 0
    covered: bool = False
    # None where `covered_score` is another bundle's, or of other photos.
    uncovered_perils: str | None = ""
    # The Expert's confidence in its cause, and whether the agronomist agreed.
    named: tuple[float, bool] | None = None
    # Its worst photo's score.
    highest: float = 0
    claim_id: int = 0
    # It will get no blind answer, since everybody had seen the model's.
    ended: bool = False
    released: bool = False


class Contradiction(NamedTuple):
    version_id: int
    group: str
    track: str
    audit_id: int


class Restart(NamedTuple):
    """A revocation. Audits that were answered before it describe a world that has since changed."""

    group: str
    track: str
    version_id: int
    at: datetime


class Evidence(NamedTuple):
    """One group's audits: the fair sample that counts, and those that were drawn after it."""

    sample: Sequence[Audit]
    later: Sequence[Audit]

    @property
    def damaged(self) -> int:
        return sum(bool(audit.damaged) for audit in self.sample)


def complete_draws(audits: Sequence[Audit], now: datetime) -> Sequence[Audit]:
    """The first audits in order of draw, as far as all of them, or all but a few, have been answered.

    Those that happen to finish early are no random sample. Each open one among these counts as a possible miss, so
    they are taken in only where that gains many answers.
    """
    waiting, all_answered, nearly_all = 0, 0, 0
    for number, audit in enumerate(audits, 1):
        if audit.damaged is None and not audit.ended and now < audit.drawn_at + GRACE:
            waiting += 1
        elif not waiting:
            all_answered = nearly_all = number
        elif waiting <= max(FEW_OPEN, OPEN_SHARE * number):
            nearly_all = number
    return audits[: all_answered if all_answered >= ENOUGH_OF_THEM * nearly_all else nearly_all]


def evidence_by_group(
    audits: Sequence[Audit], rules: ActiveRules, restarts: Sequence[Restart], track: str = CLEARING
) -> dict[Group, Evidence]:
    """`audits` are those of the window, in order of draw."""
    found = {}
    for group, drawn in sorted(by_group(audits, rules.policy.groups == "crop_and_region").items()):
        restart = max(
            (one.at for one in restarts if one.track == track and overlap(one.group, str(group))), default=None
        )
        valid = [audit for audit in drawn if not (restart and audit.answered_at and audit.answered_at <= restart)]
        sample = complete_draws([audit for audit in valid if not audit.released], rules.now)
        counted = {audit.id for audit in sample}
        found[group] = Evidence(sample, [audit for audit in valid if audit.id not in counted])
    return found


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


def has_new_evidence(evidence: Mapping[Group, Evidence], rules: ActiveRules) -> bool:
    """Whether a recalibration should not wait for its schedule.

    Every look at the same audits is one more chance of a lucky tau. So a group gets its look only once it has all the
    answers that it will get, or all that it needs.
    """
    version, policy = rules.version, rules.policy
    counted = {one.group: one.damaged for one in version.certificates} if version and not rules.lapsed else {}
    fewest = rule.least_trials(policy.recall_floor, 1 - policy.confidence)
    for group, own in evidence.items():
        before = counted.get(group, 0)
        has_grown = own.damaged >= (fewest if before < fewest else GROWTH * before)
        awaits_answers = any(audit.damaged is None and not audit.released for audit in own.later)
        if has_grown and (not awaits_answers or _has_enough(own, rules.now)):
            return True
    return False


def audits_not_needed(evidence: Mapping[Group, Evidence], version: TauVersion) -> list[Audit]:
    """The audits that come after a certified group's sample, where its latest draws have given it enough."""
    certified = [evidence[one.group] for one in version.certificates if one.tau is not None]
    surplus = [audit for own in certified if _has_enough(own, version.created_at) for audit in own.later]
    return [audit for audit in surplus if not audit.released]


def contradictions(
    versions: Sequence[TauVersion], audits: Sequence[Audit], rules: ActiveRules, restarts: Sequence[Restart]
) -> list[Contradiction]:
    """For each group and track, the oldest of `versions` (given oldest first) that the answers since disprove."""
    answered = [audit for audit in audits if audit.answered_at]
    grouped = {by_region: by_group(answered, by_region) for by_region in {version.by_region for version in versions}}
    versions_a_year = min(365, max(1, 365 * 86400 / rules.policy.recalibrate_seconds))
    found: dict[tuple[str, str], Contradiction] = {}
    for version in (version for version in versions if version.copy_of is None):
        promises = [(c, track) for c in version.certificates for track in (CLEARING, FAST_TRACK) if _promises(c, track)]
        for certificate, track in promises:
            key = (str(certificate.group), track)
            if key in found or any((one.group, one.track) == key and version.id <= one.version_id for one in restarts):
                continue
            own = grouped[version.by_region][certificate.group]
            fresh = [audit for audit in own if audit.answered_at and audit.answered_at > version.created_at]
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
        tau, damaged = certificate.tau or 0, [audit for audit in fresh if audit.damaged]
        misses = [(audit.id, (audit.score if version.scores_series else audit.highest) < tau) for audit in damaged]
        return misses, 1 - version.recall_floor
    alike = (audit for audit in fresh if audit.uncovered_perils == perils_key(version.uncovered_perils))
    confirmed = [(a.id, not a.covered) for a in alike if a.covered_score > (certificate.fast_track or 0)]
    return confirmed, 1 - version.fast_track_precision


def _has_enough(evidence: Evidence, now: datetime) -> bool:
    return (
        sum(bool(audit.damaged) for audit in evidence.sample if now < audit.drawn_at + GRACE) >= DAMAGED_AUDITS_WANTED
    )


def by_group(audits: Iterable[Audit], by_region: bool) -> dict[Group, list[Audit]]:
    groups = defaultdict(list)
    for audit in audits:
        groups[audit.group if by_region else audit.group._replace(region="")].append(audit)
    return groups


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
