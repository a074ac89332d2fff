"""What is stored about a claim once its status is known: its derived columns, and its place in the review queue."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

from schemas.labels import SETTLED, ClaimStatus, GroupedBy, PaymentState, Priority, Task
from schemas.reasons import MODELS_REASONS, Reason
from schemas.rows import ClaimRow
from worker.claims.context import AUDIT_LIFE, ClaimContext
from worker.claims.settlement import Settlement, settle
from worker.claims.status import ClaimState


class DerivedColumns(NamedTuple):
    """The columns of a claim whose change puts it in the feed."""

    status: ClaimStatus
    reason: Reason
    photos: int
    score: float | None
    crop: str | None
    flags: str
    evidence: str
    blind: bool
    assessment_id: int | None
    # The certificate under which the machine settled the claim, kept so that revoking it finds the claim.
    decided_under: int | None = None
    certificate_group: str | None = None
    payment: PaymentState = PaymentState.PENDING
    entitlement: Decimal | None = None
    paid: Decimal | None = None
    due: Decimal | None = None
    why_unpaid: str | None = None


class QueueColumns(NamedTuple):
    task: Task
    reason: Reason
    priority: Priority
    queued_at: datetime
    deadline: date
    rank: float
    ready: bool
    region: str
    crop: str


def derived_columns(context: ClaimContext, state: ClaimState) -> DerivedColumns:
    claim, version = context.claim, context.rules.version
    columns = DerivedColumns(
        status=state.status,
        reason=state.reason,
        photos=len({photo.sha256 or photo.id for photo in context.photos}),
        score=context.score,
        crop=context.crop or None,
        flags=" ".join(context.claim_flags),
        evidence=context.evidence,
        blind=context.audit_pending,
        assessment_id=state.assessment_id,
    )
    if state.reason == context.facts.settled_by_machine:
        return columns._replace(
            decided_under=claim.decided_under,
            certificate_group=claim.certificate_group,
            assessment_id=claim.assessment_id,
        )
    if state.reason in (Reason.CLEARED, Reason.FAST_TRACK) and version:
        return columns._replace(decided_under=version.id, certificate_group=str(context.group))
    return columns


def settlement_of(context: ClaimContext, status: ClaimStatus, assessment_id: int | None) -> Settlement:
    """The claim's account, given its status and its final assessment."""
    if merged_into := context.claim.merged_into:
        return Settlement(
            PaymentState.NOTHING_DUE, f"It is now part of claim #{merged_into}, with all that it was paid."
        )
    losses = next((one.losses for one in context.assessments if one.id == assessment_id), [])
    return settle(context.money_facts(status in SETTLED or assessment_id is not None, losses))


def with_account(columns: DerivedColumns, context: ClaimContext) -> DerivedColumns:
    account = settlement_of(context, columns.status, columns.assessment_id)
    return columns._replace(
        payment=account.state,
        entitlement=account.entitlement,
        paid=account.paid,
        due=account.due,
        why_unpaid=account.why_unpaid,
    )


def queue_columns(context: ClaimContext, task: Task, reason: Reason) -> QueueColumns:
    """A claim's row in the queue. A blind claim's place, and the filters that find it, owe nothing to the model."""
    claim, queued, rules = context.claim, context.queued, context.rules
    audit = context.audit if context.audit_pending else None
    columns = QueueColumns(
        task=task,
        reason=Reason.AUDIT if task == Task.AUDIT else listed_reason(claim, reason),
        priority=_priority(context, task, reason),
        queued_at=rules.now,
        deadline=rules.now.date() + timedelta(days=rules.policy.review_days),
        rank=audit.ticket if audit else 1 - context.likely_loss,
        ready=not context.facts.waiting,
        region=claim.region or "",
        crop=(claim.insured_crop or "") if audit else context.crop,
    )
    if not queued or queued.task != task:
        return columns
    return columns._replace(queued_at=queued.queued_at, deadline=queued.deadline)


def listed_reason(claim: ClaimRow, reason: Reason) -> Reason:
    """The reason that lists give. Reading one must not spoil a blind audit that is still to be drawn."""
    may_be_drawn = claim.drawn_at is None and claim.tie != GroupedBy.ALONE
    return Reason.UNDISCLOSED if may_be_drawn and reason in MODELS_REASONS else reason


def _priority(context: ClaimContext, task: Task, reason: Reason) -> Priority:
    if task == Task.AUDIT:
        return Priority.AUDIT
    if task != Task.REVIEW or reason == Reason.LOSS_REPORTED:
        return Priority.FARMER_WAITS
    if context.claim.for_learning and not context.by_people:
        return Priority.LEARNING
    awaits_model = reason in (Reason.NO_CERTIFICATE, Reason.UNCERTAIN, Reason.UNRECOGNISED)
    return Priority.MAY_BE_CLEARED if awaits_model and context.claim.drawn_at else Priority.NEEDS_A_PERSON


def next_refresh(context: ClaimContext) -> datetime | None:
    """The next moment at which time alone can change the claim's status."""
    moments = [context.quiet_at] if context.photos or context.cover_runs else []
    if context.queued and context.queued.locked_until:
        moments.append(context.queued.locked_until)
    if context.audit and context.audit_pending:
        moments.append(context.audit.drawn_at + AUDIT_LIFE)
    return min((moment for moment in moments if moment > context.rules.now), default=None)
