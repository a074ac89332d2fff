"""What reviewers and the insurer's systems send and receive."""

from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Generic, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from schemas.labels import (
    ClaimStatus,
    Finding,
    Flag,
    Outcome,
    PaymentState,
    PhotoState,
    Route,
    StepKind,
    Task,
    View,
    is_healthy,
)
from schemas.limits import NAME_CHARACTERS
from schemas.perils import Peril
from schemas.reasons import Reason

T = TypeVar("T")
Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=NAME_CHARACTERS, pattern=r"^[^\x00-\x1f]*$")]
Note = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000, pattern=r"^[^\x00]*$")]
RowId = Annotated[int, Field(ge=0, le=2**62)]


class Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Label(Request):
    """What a claim or a photo was found to show.

    Crop and cause are free text, so that people can name what the model does not know.
    """

    finding: Finding
    crop: Name | None = None
    cause: Name | None = None
    stage: Name | None = None
    extent: int | None = Field(None, ge=0, le=100)

    @model_validator(mode="after")
    def _damage_has_a_cause(self) -> Self:
        if self.finding != Finding.DAMAGED:
            self.cause, self.extent = None, None
        elif not self.cause or is_healthy(self.cause):
            raise ValueError("damage needs a cause")
        self.crop, self.stage = self.crop or None, self.stage or None
        return self


class Loss(Request):
    cause: Annotated[Name, Field(min_length=1)]
    extent: int | None = Field(None, ge=0, le=100)


class NewAssessment(Label):
    evidence: Name = Field(
        description="The claim's `evidence` as it was seen. If it has changed, the answer is refused."
    )
    note: Note = ""
    photos: dict[RowId, Label] = Field({}, description="Labels of single photos, by photo id.")
    other_causes: list[Loss] = Field([], max_length=10, description="Causes besides `cause`, each with its own extent.")
    loss_date: date | None = Field(None, description="When the damage happened.")

    @model_validator(mode="after")
    def _extents_add_up(self) -> Self:
        if self.finding != Finding.DAMAGED:
            self.other_causes, self.loss_date = [], None
        if any(is_healthy(loss.cause) for loss in self.other_causes):
            raise ValueError("damage needs a cause")
        extents = [self.extent, *(loss.extent for loss in self.other_causes)]
        if self.other_causes and None in extents:
            raise ValueError("with several causes, each needs its extent")
        if sum(filter(None, extents)) > 100:
            raise ValueError("the extents add up to more than 100")
        return self


class Losses(Request):
    losses: list[Loss] = Field(max_length=11)


class QuotedLoss(BaseModel):
    cause: str
    peril: Peril | None = Field(description="Null where the cause maps to none.")
    covered: bool


class Quote(BaseModel):
    """What an answer would earn under the claim's terms."""

    losses: list[QuotedLoss]
    entitlement: Decimal | None
    due: Decimal | None
    words: str


class NewAppeal(Request):
    reason: Annotated[Note, Field(min_length=1)]


class QueueFilters(Request):
    region: Name = ""
    crop: Name = ""
    reason: Name = ""
    task: Name = ""
    late: bool = Field(False, description="Only the claims that are past their deadline.")
    skip: list[RowId] = Field([], max_length=100, description="Claims to pass over. The caller's locks on them end.")
    keep: list[RowId] = Field([], max_length=100, description="Claims to pass over, and to keep locked.")


class Assessment(BaseModel):
    id: int
    claim_id: int
    at: datetime
    finding: Finding
    crop: str | None
    cause: str | None
    stage: str | None
    extent: int | None
    other_causes: list[Loss] = []
    loss_date: date | None = None
    blind: bool


class Account(BaseModel):
    """What a claim is owed and was paid. Amounts are null where no sum insured is known."""

    state: PaymentState
    entitlement: Decimal | None = Field(description="What its assessment earns under its season's terms.")
    paid: Decimal | None = Field(description="Without the transfers that were returned.")
    due: Decimal | None = Field(description="The entitlement less what was paid. Negative for an overpayment.")
    why_unpaid: str | None


class Claim(BaseModel):
    """A claim as lists and the feed show it. While `blind`, everything that comes from the model is left out."""

    id: int
    name: str
    status: ClaimStatus
    reason: Reason
    blind: bool
    photo_count: int
    score: float | None
    crop: str | None
    flags: list[Flag]
    plot: str | None
    farmer: str | None
    season: str | None
    region: str | None
    insured_crop: str | None
    submitter: str | None
    farmer_name: str | None
    phone: str | None
    payee: str | None
    sum_insured: Decimal | None
    currency: str | None
    loss_reported: date | None
    merged_into: int | None = Field(description="The claim that now has its photos and its payments.")
    assessment: Assessment | None
    payment: Account | None


class Decision(BaseModel):
    outcome: Outcome
    reason: str
    p_damaged: float | None
    calibrated_p_damaged: float | None
    tau: float
    route: Route | None
    view: View | None
    crop: str | None
    condition: str | None
    confidence: float | None
    stage: str | None
    extent: int | None
    bundle: str
    sha256: str | None


class Copy(BaseModel):
    photo_id: int
    claim_id: int
    claim: str


class Photo(BaseModel):
    id: int
    name: str
    state: PhotoState
    day: date
    day_is: str = Field(description="taken, listed or received")
    viewable: bool
    problem: str | None
    flags: list[Flag]
    copies: list[Copy]
    decision: Decision | None


class Step(BaseModel):
    at: datetime
    text: str
    kind: StepKind = StepKind.CLAIM
    gist: str | None = Field(None, description="The text without the model's figures, where it has any.")


class GivenAnswer(Assessment):
    """An answer with its author, as a claim's history keeps it."""

    author: str | None = Field(description="Null for the fast track.")
    task: str
    note: str | None
    photo_labels: dict[int, Label]
    undone_at: datetime | None

    @property
    def losses(self) -> list[Loss]:
        return [Loss(cause=self.cause, extent=self.extent), *self.other_causes] if self.cause else []


class GivenAppeal(BaseModel):
    id: int
    at: datetime
    author: str
    reason: str | None


class Impression(BaseModel):
    """How photos unlike any labelled one compare with descriptions of crops and causes. Nothing in it is a finding."""

    photos: int
    crop: str | None
    score: float = Field(description="From 0 to 1. It ranks claims of one crop, and is not a probability.")
    possible_causes: list[str]


class RelatedClaim(BaseModel):
    id: int
    name: str
    why: str
    needs_ruling: bool


class Greenness(BaseModel):
    """A week's green chromatic coordinate: green's share of the light from the ground, from 0 to 1."""

    week: date = Field(description="Its Monday.")
    plot: float
    median: float | None = Field(description="Of the plots of the same crop and region, where there are a few.")


class ClaimDetail(Claim):
    greenness: list[Greenness]
    related: list[RelatedClaim] = Field(description="The claims that it shares a photo, a plot or a history with.")
    evidence: str
    task: Task | None
    deadline: date | None
    locked_by: str | None
    suggestion: Label | None = Field(description="The model's answer for the whole claim, where it has one.")
    confidence: float | None
    impression: Impression | None
    missing_photos: int
    photos: list[Photo]
    answers: list[GivenAnswer] = Field(description="Oldest first, with those that were undone.")
    appeals: list[GivenAppeal]
    answers_withheld: bool = Field(description="The caller could yet give an independent answer, so sees no other.")
    history: list[Step]


class Queued(BaseModel):
    claim_id: int
    claim: str
    task: Task
    reason: Reason
    deadline: date
    region: str
    crop: str
    photo_count: int
    locked_by: str | None


class Visit(BaseModel):
    """A photo that a field agent has to take."""

    submitter: str | None
    claim: str
    claim_id: int
    farmer: str | None
    plot: str | None
    photo: str
    what_to_do: str
    season: str | None
    farmer_name: str | None
    phone: str | None
    region: str | None


class Watched(BaseModel):
    """A plot in which the model sees damage, while its season runs and no loss has been reported."""

    claim_id: int
    claim: str
    score: float
    crop: str | None
    season: str | None
    region: str | None
    submitter: str | None
    phone: str | None


class Page(BaseModel, Generic[T]):
    items: list[T]
    cursor: str | None = Field(description="Pass it as `after` to go on. Lists end with null; the feed never ends.")
