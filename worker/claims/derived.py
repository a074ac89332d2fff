"""What is stored about a claim once its status is known: its derived columns, and its place in the review queue."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from random import Random
from typing import NamedTuple

from schemas.labels import SETTLED, ClaimStatus, PaymentState, Task
from schemas.reasons import Reason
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
    return settle(context.money_facts(status in SETTLED, losses))


def with_account(columns: DerivedColumns, context: ClaimContext) -> DerivedColumns:
    account = settlement_of(context, columns.status, columns.assessment_id)
    return columns._replace(
        payment=account.state,
        entitlement=account.entitlement,
        paid=account.paid,
        due=account.due,
        why_unpaid=account.why_unpaid,
    )


def queue_columns(context: ClaimContext, task: Task, reason: Reason, chance: Random) -> QueueColumns:
    """A claim's row in the queue. A blind claim's place, and the filters that find it, owe nothing to the model."""
    claim, queued, rules, blind = context.claim, context.queued, context.rules, context.audit_pending
    columns = QueueColumns(
        task=task,
        reason=Reason.AUDIT if task == Task.AUDIT else reason,
        queued_at=rules.now,
        deadline=rules.now.date() + timedelta(days=rules.policy.review_days),
        rank=chance.random() if blind else 1 - context.likely_loss,
        ready=not context.facts.waiting,
        region=claim.region or "",
        crop=(claim.insured_crop or "") if blind else context.crop,
    )
    if not queued or queued.task != task:
        return columns
    rank = queued.rank if blind and claim.blind else columns.rank
    return columns._replace(queued_at=queued.queued_at, deadline=queued.deadline, rank=rank)


def next_refresh(context: ClaimContext) -> datetime | None:
    """The next moment at which time alone can change the claim's status."""
    moments = [context.quiet_at] if context.photos else []
    if context.audit and context.audit_pending:
        moments.append(context.audit.drawn_at + AUDIT_LIFE)
    return min((moment for moment in moments if moment > context.rules.now), default=None)
