"""The rule that gives a claim its status. The machine never denies a claim, and clears one only when all is well."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from schemas.labels import ClaimStatus, Finding, Outcome, Task
from schemas.reasons import Reason
from worker.claims.answers import Answer, standing_answer


@dataclass(frozen=True)
class SinceAnswer:
    """What has happened since the last answer."""

    # The photos that it covers, or their flags, have changed; or the claim was split or merged.
    undermined: bool = False
    later_photos: bool = False
    usable_photo: bool = False
    new_damage: bool = False  # The model sees damage in the later photos that the answer does not have.
    loss_reported: bool = False


@dataclass(frozen=True)
class ClaimFacts:
    outcomes: Collection[Outcome] = ()  # Of the usable photos.
    unusable: int = 0  # Photos that need a retake.
    failed: int = 0  # Photos that could not be fetched or scored.
    waiting: int = 0
    missing: int = 0  # Listed in a manifest and not received.
    flagged: bool = False
    stands_alone: bool = False
    cover_runs: bool = False  # Its season's end is known and has not passed, and it is not declared complete.
    quiet: bool = False  # No more photos are expected.
    declared_complete: bool = False
    too_little_evidence: Reason | None = None
    unknown_to_model: Reason | None = None
    warning: bool = False  # The model sees damage while its cover runs.
    reviews_warnings: bool = False
    score: float | None = None
    tau: float | None = None  # Certified for this claim's group and bundle.
    passes_fast_track: bool = False
    drawn_for_audit: bool = False
    audit_pending: bool = False
    being_reviewed: bool = False
    answers: Sequence[Answer] = ()  # Oldest first.
    since_answer: SinceAnswer = SinceAnswer()
    enrolled: bool = False
    merged: bool = False  # Into another claim.
    regrouped: bool = False  # Split from, or merged with, a claim that has a name or a history.
    loss_reported: bool = False
    appealed: bool = False  # And not yet answered.
    settled_by_machine: Reason | None = None  # CLEARED or FAST_TRACK on this same evidence, or REVOKED.

    @property
    def expects_no_more(self) -> bool:
        return not self.waiting and (self.declared_complete or self.quiet)

    @property
    def complete(self) -> bool:
        return self.expects_no_more and not self.missing

    @property
    def barred(self) -> bool:
        """Whether it would go to a person whatever any model said."""
        return bool(self.loss_reported or self.too_little_evidence or self.failed)


class ClaimState(NamedTuple):
    status: ClaimStatus
    reason: Reason
    task: Task | None = None
    # The assessment that stands, and may be paid. Later photos can have the claim in review all the same.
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
    if claim.cover_runs and not claim.loss_reported and not claim.settled_by_machine:
        if claim.warning and claim.reviews_warnings:
            return _queued(Reason.DAMAGE)
        return _queued(Reason.OPENED) if claim.being_reviewed else ClaimState(ClaimStatus.OPEN, Reason.MONITORING)
    return _by_machine(claim)


def _why_empty(claim: ClaimFacts) -> Reason:
    """Why a claim has no photo. Only one that never had a history may drop out of lists, as EMPTY."""
    if claim.missing and not claim.merged:
        return Reason.PHOTOS_MISSING
    if claim.answers or claim.regrouped:
        return Reason.PHOTOS_MOVED
    return Reason.ENROLLED if claim.enrolled and not claim.merged else Reason.EMPTY


def _queued(reason: Reason, task: Task = Task.REVIEW, assessment_id: int | None = None) -> ClaimState:
    return ClaimState(ClaimStatus.IN_REVIEW, reason, task, assessment_id)


def _by_people(claim: ClaimFacts) -> ClaimState:
    last, since = claim.answers[-1], claim.since_answer
    standing, disputed = standing_answer(claim.answers)
    if last.finding == Finding.ESCALATE:
        return _queued(Reason.ESCALATED, Task.ESCALATION)
    if last.finding == Finding.RETAKE and not since.usable_photo:
        return ClaimState(ClaimStatus.RETAKE, Reason.RETAKE_ASKED)
    if disputed:
        return _queued(Reason.DISAGREEMENT, Task.ESCALATION)
    if last.wants_second_opinion:
        return _queued(Reason.SECOND_OPINION, Task.SECOND_OPINION)
    audit = Task.AUDIT if claim.audit_pending else None
    if standing is None or last.finding == Finding.RETAKE or since.undermined:
        return _queued(Reason.FLAGGED if claim.flagged else Reason.NEW_EVIDENCE, audit or Task.REVIEW)
    if reason := _why_back(claim):
        return _queued(reason, audit or Task.REVIEW, standing.id)
    # An audit that is still owed to the certificate does not hold up the farmer.
    return ClaimState(
        ClaimStatus.ASSESSED, Reason.LATER_PHOTOS if since.later_photos else Reason.ASSESSED, audit, standing.id
    )


def _why_back(claim: ClaimFacts) -> Reason | None:
    """Why an assessed claim needs a person again, if it does now."""
    since = claim.since_answer
    if since.loss_reported:
        return Reason.LOSS_REPORTED
    heeds_model = claim.reviews_warnings or not claim.cover_runs
    if since.later_photos and (claim.expects_no_more or (since.new_damage and heeds_model)):
        return Reason.NEW_EVIDENCE
    return Reason.OPENED if since.later_photos and claim.being_reviewed else None


def _by_machine(claim: ClaimFacts) -> ClaimState:
    if not (claim.outcomes or claim.failed or claim.flagged):
        if claim.waiting:
            return ClaimState(ClaimStatus.OPEN, Reason.SCORING)
        return ClaimState(ClaimStatus.RETAKE, Reason.NO_USABLE_PHOTO)
    if claim.flagged:
        return _queued(Reason.FLAGGED)
    if claim.regrouped:
        return _queued(Reason.REGROUPED)
    if claim.settled_by_machine == Reason.REVOKED:
        return _queued(Reason.REVOKED)

    needs_person = claim.stands_alone or claim.drawn_for_audit or claim.failed or claim.being_reviewed
    may_settle = claim.complete and not needs_person
    if claim.settled_by_machine == Reason.FAST_TRACK or (may_settle and claim.passes_fast_track):
        return ClaimState(ClaimStatus.ASSESSED, Reason.FAST_TRACK)
    if claim.settled_by_machine == Reason.CLEARED and not (
        claim.missing or claim.loss_reported or Outcome.DAMAGED in claim.outcomes
    ):
        return ClaimState(ClaimStatus.NO_DAMAGE_FOUND, Reason.CLEARED)
    if concern := _concern(claim):
        return _queued(concern)
    is_unsure = Outcome.UNCERTAIN in claim.outcomes
    if claim.tau is None or claim.drawn_for_audit or claim.being_reviewed:
        return _queued(Reason.UNCERTAIN if is_unsure else Reason.NO_CERTIFICATE)
    if claim.score is None or not claim.score < claim.tau:
        return _queued(Reason.ABOVE_TAU)
    if may_settle:
        return ClaimState(ClaimStatus.NO_DAMAGE_FOUND, Reason.CLEARED)
    if claim.missing:
        return _queued(Reason.PHOTOS_MISSING) if claim.quiet else ClaimState(ClaimStatus.OPEN, Reason.PHOTOS_MISSING)
    return ClaimState(ClaimStatus.OPEN, Reason.SCORING if claim.waiting else Reason.NOT_COMPLETE)


def _concern(claim: ClaimFacts) -> Reason | None:
    """What bars clearing. What owes nothing to the model comes first, since lists may show only that."""
    concerns = (
        Reason.LOSS_REPORTED if claim.loss_reported else None,
        Reason.SOME_UNUSABLE if claim.failed else claim.too_little_evidence,
        Reason.DAMAGE if Outcome.DAMAGED in claim.outcomes else claim.unknown_to_model,
        Reason.STANDS_ALONE if claim.stands_alone else None,
    )
    return next(filter(None, concerns), None)
