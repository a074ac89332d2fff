"""The figures that the API, the desk and the command line report."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from schemas.certificates import CertificateFigures, TauVersionHeader
from schemas.labels import ClaimStatus, Task
from schemas.review import Name, Request


class WaitingPhoto(BaseModel):
    photo: str
    seconds: int


class RoutedCount(BaseModel):
    seen: int
    routed: int


class ExpertLoad(RoutedCount):
    """The share of photos that the Sentinel routed to the Expert, which is a model and not a person."""

    days: int
    share: float | None
    crops: dict[str, RoutedCount]


class LiveWorker(BaseModel):
    id: str
    runtime: str
    started_at: datetime


class JobStatus(BaseModel):
    """The latest run of a periodic job."""

    job: str
    state: Literal["running", "succeeded", "failed"]
    started_at: datetime
    result: dict[str, int] | None
    error: str | None


class ReviewLoad(BaseModel):
    """People's work, at the policy's `review_minutes` for each answer."""

    reviews: int
    reviews_a_claim: float | None = Field(description="Over all the claims that have photos.")
    hours_spent: float
    hours_last_week: float
    hours_queued: float
    hours_to_come: float = Field(description="The queue, and an estimate for the claims that are not yet complete.")


class Status(BaseModel):
    received: int = Field(description="Always decided + waiting + failed.")
    decided: int
    waiting: int
    failed: int
    oldest_waiting: WaitingPhoto | None
    waiting_because: dict[str, int]
    failed_because: dict[str, int]
    rows_without_photo: int
    claims: dict[ClaimStatus, int]
    queue: dict[Task, int]
    oldest_queued_seconds: int | None
    expert_load: ExpertLoad
    review_load: ReviewLoad
    workers: list[LiveWorker]
    jobs: list[JobStatus]
    model: str | None
    shadow_model: str | None
    alerts: list[str]


class GroupOverview(CertificateFigures):
    """One group's certificate. `tau` and `fast_track` are those that apply now."""

    group: str
    certified_tau: float | None
    fast_track_certified: float | None


class TauOverview(BaseModel):
    certified: bool
    why_not: str | None
    more_damaged_needed: int
    bundle: str | None
    bundle_tau: float | None
    recall_floor: float
    confidence: float
    audit_share: float
    fast_track: bool
    version: TauVersionHeader | None
    groups: list[GroupOverview]


class BundleFigures(BaseModel):
    """What a bundle would do, by the audits. Where they certify it, that is at its certified tau."""

    certified: bool
    recall: float | None = Field(description="The share of damaged audits that it sends to a person.")
    healthy_passed: float | None
    review_load: float = Field(description="The share of claims that it needs a person for, audits included.")
    hours: float = Field(description="For the claims that are not yet settled.")
    auroc: float | None
    expert_load: float | None
    unrecognised: float | None


class BundleComparison(BaseModel):
    active: str
    candidate: str
    photos: int
    agreement: float | None
    audits: int
    damaged_audits: int
    active_figures: BundleFigures
    candidate_figures: BundleFigures
    worse: str | None = Field(description="Why the candidate does worse, if it does.")


class Candidate(BaseModel):
    """The bundle on trial, or what is awaited for one."""

    comparison: BundleComparison | None
    photos_to_score: int = Field(description="Audited photos that the candidate has yet to score.")
    awaited: str | None


class Promotion(Request):
    bundle: Name = Field(description="The candidate, as it was shown.")


class AgreementFigures(BaseModel):
    pairs: int
    finding: float | None = Field(None, description="The share of pairs that agree on healthy or damaged.")
    kappa: float | None = Field(None, description="Cohen's kappa of that.")
    cause: float | None = Field(None, description="Of the pairs that both saw damage, the share with one cause.")


class PersonAgreement(BaseModel):
    answers: int
    with_others: AgreementFigures
    with_model: AgreementFigures


class Agreement(BaseModel):
    between_people: AgreementFigures
    with_model_blind: AgreementFigures
    with_model_shown: AgreementFigures
    people: dict[str, PersonAgreement]
