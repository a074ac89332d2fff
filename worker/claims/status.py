"""The rule that gives a claim its status. The machine never denies a claim, and clears one only when all is well."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from schemas.labels import CONCLUSIVE, ClaimStatus, Finding, Outcome, Task
from schemas.reasons import Reason

# Extents further apart than this are a disagreement.
EXTENT_TOLERANCE = 20


class Answer(NamedTuple):
    """What one person said about the claim."""

    id: int
    task: Task
    finding: Finding
    # Each cause in one spelling, and their extents together.
    causes: frozenset[str] = frozenset()
    extent: int | None = None
    wants_second_opinion: bool = False


@dataclass(frozen=True)
class ClaimFacts:
    outcomes: Collection[Outcome] = ()  # Of the photos that could be judged.
    unusable: int = 0  # Photos that need a retake.
    failed: int = 0  # Photos that could not be fetched or scored.
    waiting: int = 0
    missing: int = 0  # Listed in a manifest and not received.
    flagged: bool = False
    stands_alone: bool = False
    quiet: bool = False
    declared_complete: bool = False
    score: float | None = None
    tau: float | None = None  # Certified for this claim's group and bundle.
    passes_fast_track: bool = False
    drawn_for_audit: bool = False
    audit_pending: bool = False
    answers: Sequence[Answer] = ()  # About the photos and flags that it has now, oldest first.
    ever_answered: bool = False
    enrolled: bool = False
    merged: bool = False  # Into another claim.
    regrouped: bool = False  # Split from, or merged with, a claim that has a name or a history.
    loss_reported: bool = False
    appealed: bool = False  # And not yet answered.
    settled_by_machine: Reason | None = None  # CLEARED or FAST_TRACK on this same evidence, or REVOKED.

    @property
    def complete(self) -> bool:
        return not self.waiting and not self.missing and (self.declared_complete or self.quiet)


class ClaimState(NamedTuple):
    status: ClaimStatus
    reason: Reason
    task: Task | None = None
    assessment_id: int | None = None


def claim_status(claim: ClaimFacts) -> ClaimState:
    has_photos = claim.outcomes or claim.unusable or claim.failed or claim.waiting
    if claim.merged or not has_photos:
        return ClaimState(ClaimStatus.OPEN, _why_empty(claim))
    if claim.appealed:
        return _queued(Reason.APPEAL, Task.APPEAL)
    if claim.answers:
        return _by_people(claim)
    if claim.audit_pending:
        return _queued(Reason.AUDIT, Task.AUDIT)
    return _by_machine(claim)


def agree(one: Answer, other: Answer) -> bool:
    if one.finding != other.finding or one.finding == Finding.HEALTHY:
        return one.finding == other.finding
    apart = 0 if one.extent is None or other.extent is None else abs(one.extent - other.extent)
    return one.causes == other.causes and apart <= EXTENT_TOLERANCE


def _why_empty(claim: ClaimFacts) -> Reason:
    """Why a claim has no photo. Only one that never had a history may drop out of lists, as EMPTY."""
    if claim.missing and not claim.merged:
        return Reason.PHOTOS_MISSING
    if claim.ever_answered or claim.regrouped:
        return Reason.PHOTOS_MOVED
    return Reason.ENROLLED if claim.enrolled and not claim.merged else Reason.EMPTY


def _queued(reason: Reason, task: Task = Task.REVIEW) -> ClaimState:
    return ClaimState(ClaimStatus.IN_REVIEW, reason, task)


def _by_people(claim: ClaimFacts) -> ClaimState:
    last = claim.answers[-1]
    if last.finding == Finding.ESCALATE:
        return _queued(Reason.ESCALATED, Task.ESCALATION)
    if last.finding == Finding.RETAKE:
        return ClaimState(ClaimStatus.RETAKE, Reason.RETAKE_ASKED)
    earlier = [answer for answer in claim.answers[:-1] if answer.finding in CONCLUSIVE]
    if last.task != Task.ESCALATION and earlier and not agree(earlier[-1], last):
        return _queued(Reason.DISAGREEMENT, Task.ESCALATION)
    if last.wants_second_opinion:
        return _queued(Reason.SECOND_OPINION, Task.SECOND_OPINION)
    # An audit that is still owed to the certificate does not hold up the farmer.
    return ClaimState(ClaimStatus.ASSESSED, Reason.ASSESSED, Task.AUDIT if claim.audit_pending else None, last.id)


def _by_machine(claim: ClaimFacts) -> ClaimState:
    if not (claim.outcomes or claim.failed or claim.flagged):
        if claim.waiting:
            return ClaimState(ClaimStatus.OPEN, Reason.SCORING)
        return ClaimState(ClaimStatus.RETAKE, Reason.NO_USABLE_PHOTO)
    if claim.flagged:
        return _queued(Reason.FLAGGED)
    if claim.ever_answered:
        return _queued(Reason.NEW_EVIDENCE)
    if claim.regrouped:
        return _queued(Reason.REGROUPED)
    if claim.settled_by_machine == Reason.REVOKED:
        return _queued(Reason.REVOKED)

    may_settle = claim.complete and not (claim.stands_alone or claim.drawn_for_audit or claim.failed)
    if claim.settled_by_machine == Reason.FAST_TRACK or (may_settle and claim.passes_fast_track):
        return ClaimState(ClaimStatus.ASSESSED, Reason.FAST_TRACK)
    if concern := _concern(claim):
        return _queued(concern)
    if claim.settled_by_machine == Reason.CLEARED and not claim.missing:
        return ClaimState(ClaimStatus.NO_DAMAGE_FOUND, Reason.CLEARED)
    if claim.tau is None or claim.drawn_for_audit:
        return _queued(Reason.NO_CERTIFICATE)
    if claim.score is None or not claim.score < claim.tau:
        return _queued(Reason.ABOVE_TAU)
    if may_settle:
        return ClaimState(ClaimStatus.NO_DAMAGE_FOUND, Reason.CLEARED)
    if claim.missing:
        return _queued(Reason.PHOTOS_MISSING) if claim.quiet else ClaimState(ClaimStatus.OPEN, Reason.PHOTOS_MISSING)
    return ClaimState(ClaimStatus.OPEN, Reason.SCORING if claim.waiting else Reason.NOT_COMPLETE)


def _concern(claim: ClaimFacts) -> Reason | None:
    concerns = (
        (Outcome.DAMAGED in claim.outcomes, Reason.DAMAGE),
        (Outcome.UNRECOGNISED in claim.outcomes, Reason.UNRECOGNISED),
        (Outcome.UNCERTAIN in claim.outcomes, Reason.UNCERTAIN),
        (claim.unusable or claim.failed, Reason.SOME_UNUSABLE),
        (claim.loss_reported, Reason.LOSS_REPORTED),
        (claim.stands_alone, Reason.STANDS_ALONE),
    )
    return next((reason for applies, reason in concerns if applies), None)
