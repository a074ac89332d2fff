"""Which audits are a fair sample, and when there are enough of them. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from schemas.certificates import Group, TauVersion, overlap
from worker.calibration import rule
from worker.policy.rules import CLEARING, ActiveRules

# How long recalibration waits for an audit before it goes on and assumes the worst of it.
GRACE = timedelta(days=14)
DAMAGED_AUDITS_WANTED = 240
# How many audits may still be open in a sample, and how much larger that must make it.
FEW_OPEN, OPEN_SHARE, ENOUGH_OF_THEM = 3, 0.01, 0.8
GROWTH = 1.25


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


def _has_enough(evidence: Evidence, now: datetime) -> bool:
    return (
        sum(bool(audit.damaged) for audit in evidence.sample if now < audit.drawn_at + GRACE) >= DAMAGED_AUDITS_WANTED
    )


def by_group(audits: Iterable[Audit], by_region: bool) -> dict[Group, list[Audit]]:
    groups = defaultdict(list)
    for audit in audits:
        groups[audit.group if by_region else audit.group._replace(region="")].append(audit)
    return groups
