"""Rows of the tables, with their types. A test holds each against its table."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from schemas.labels import (
    ClaimStatus,
    Finding,
    GroupedBy,
    LinkKind,
    Outcome,
    PaymentDecision,
    PaymentState,
    Priority,
    Role,
    Route,
    Ruling,
    Task,
    View,
)
from schemas.reasons import Reason
from schemas.review import Label, Loss


class Retake(NamedTuple):
    """A request for a new photo. `photo` is empty where it is for the whole claim."""

    photo: str
    what_to_do: str


class ClaimRow(NamedTuple):
    id: int
    key: str
    name: str
    search_name: str
    search_text: str
    source: str
    tie: GroupedBy
    created_at: datetime
    plot: str | None
    farmer: str | None
    submitter: str | None
    season: str | None
    season_start: date | None
    season_end: date | None
    insured_crop: str | None
    region: str | None
    latitude: float | None
    longitude: float | None
    extra: dict[str, str] | None
    declared_complete: bool
    farmer_name: str | None
    phone: str | None
    payee: str | None
    sum_insured: Decimal | None
    currency: str | None
    loss_reported: date | None
    plot_key: str | None
    enrolled: bool
    merged_into: int | None
    terms_id: int | None
    erased: bool
    status: ClaimStatus
    reason: Reason
    photos: int
    score: float | None
    crop: str | None
    flags: str
    evidence: str
    blind: bool
    drawn_at: datetime | None
    due_at: datetime | None
    decided_under: int | None
    certificate_group: str | None
    assessment_id: int | None
    payment: PaymentState
    entitlement: Decimal | None
    paid: Decimal | None
    due: Decimal | None
    why_unpaid: str | None
    for_learning: bool
    watched: bool
    photo_due: date | None
    retakes: list[Retake] | None
    refreshed_at: datetime | None
    feed_position: int | None


class ClaimEventRow(NamedTuple):
    id: int
    claim_id: int
    at: datetime
    status: ClaimStatus
    reason: Reason
    score: float | None
    tau_version_id: int | None
    certificate_group: str | None


class DecisionRow(NamedTuple):
    id: int
    photo_id: int
    round: int
    decided_at: datetime
    sha256: str | None
    bundle: str
    runtime: str
    tau_version_id: int | None
    tau: float
    outcome: Outcome
    reason: str
    route: Route | None
    p_damaged: float | None
    crop: str | None
    condition: str | None
    confidence: float | None
    stage: str | None
    extent: int | None
    crop_confidence: float | None
    energy: float | None
    knn_distance: float | None
    novelty: float | None
    conditions: dict[str, float] | None
    view: View | None
    insured_crop: str | None


class AssessmentRow(NamedTuple):
    id: int
    claim_id: int
    user_id: int | None
    at: datetime
    # A `Task`, or "fast_track".
    task: str
    blind: bool
    evidence: str
    appeal_id: int | None
    wants_second_opinion: bool
    finding: Finding
    crop: str | None
    cause: str | None
    stage: str | None
    extent: int | None
    other_causes: list[Loss]
    loss_date: date | None
    loss_reported: date | None
    ends_audit: bool
    photo_labels: dict[int, Label]
    photo_ids: list[int]
    model_finding: Finding | None
    model_cause: str | None
    model_confidence: float | None

    @property
    def losses(self) -> list[Loss]:
        """Each cause that was found, with its extent."""
        return [Loss(cause=self.cause, extent=self.extent), *self.other_causes] if self.cause else []


class AppealRow(NamedTuple):
    id: int
    claim_id: int
    user_id: int
    at: datetime


class AuditRow(NamedTuple):
    id: int
    claim_id: int
    drawn_at: datetime
    share: float
    bundle: str
    score: float
    covered_score: float
    uncovered_perils: str
    crop: str
    single_photo: bool
    region: str
    ticket: float
    barred: bool


class QueueRow(NamedTuple):
    claim_id: int
    task: Task
    reason: Reason
    priority: Priority
    queued_at: datetime
    deadline: date
    rank: float
    ready: bool
    region: str
    crop: str
    locked_by: int | None
    locked_until: datetime | None
    reserved: bool

    def holder(self, now: datetime) -> int | None:
        """The user who is reviewing the claim. A reservation or an expired lock holds nothing."""
        is_locked = not self.reserved and self.locked_until is not None and self.locked_until > now
        return self.locked_by if is_locked else None


class ClaimChangeRow(NamedTuple):
    id: int
    claim_id: int
    at: datetime
    author: str
    by_hand: bool
    field: str
    old: str | None
    new: str | None


class LinkRow(NamedTuple):
    id: int
    claim_id: int
    other_id: int
    kind: LinkKind
    at: datetime


class PaymentDecisionRow(NamedTuple):
    id: int
    claim_id: int
    at: datetime
    author: str
    decision: PaymentDecision
    reason: str


class RulingRow(NamedTuple):
    id: int
    claim_id: int
    other_id: int
    at: datetime
    author: str
    ruling: Ruling
    reason: str
    last_photo_id: int
    last_link_id: int


class UserRow(NamedTuple):
    id: int
    name: str
    role: Role
    password_hash: str
    disabled: bool
    created_at: datetime


class AlertRow(NamedTuple):
    id: int
    subject: str
    message: str
    raised_at: datetime
    ended_at: datetime | None
    sent_at: datetime | None


class ActivityRow(NamedTuple):
    id: int
    at: datetime
    actor: str
    action: str
    detail: str


class WorkerRow(NamedTuple):
    id: str
    host: str
    pid: int
    pid_namespace: str | None
    runtime: str
    started_at: datetime
    seen_at: datetime
    takes_messages: bool


class JobRunRow(NamedTuple):
    job: str
    started_at: datetime
    finished_at: datetime | None
    leased_until: datetime | None
    result: dict[str, Any] | None
    error: str | None
