"""Finds the certificates that later audits contradict. No I/O."""

from collections.abc import Sequence
from typing import NamedTuple

from schemas.certificates import Certificate, TauVersion
from worker.calibration import rule
from worker.calibration.evidence import Audit, Restart, by_group
from worker.policy.rules import CLEARING, FAST_TRACK, ActiveRules, perils_key

FALSE_ALARMS_A_YEAR = 0.05


class Contradiction(NamedTuple):
    version_id: int
    group: str
    track: str
    audit_id: int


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
