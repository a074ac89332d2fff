"""What supervisors send to enrol, correct and pay claims, and what they get back."""

from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from schemas.amounts import currency_code, currency_in, parse_amount
from schemas.labels import PaymentDecision, PaymentState, Ruling
from schemas.perils import Peril, peril_named
from schemas.review import Name, Note, Request, RowId
from schemas.terms import Terms


def _amount(written: Any) -> Decimal:
    return parse_amount(f"{written:.2f}" if isinstance(written, int | float | Decimal) else str(written))


Amount = Annotated[Decimal, BeforeValidator(_amount)]
Currency = Annotated[Name, AfterValidator(currency_code)]
Given = Annotated[Name, Field(min_length=1)]


def with_currency_of_amount(given: Any) -> Any:
    """Gives fields the currency that stands in their sum insured, as in "KES 500"."""
    if not isinstance(given, dict) or not (beside := currency_in(str(given.get("sum_insured") or ""))):
        return given
    if currency_code(str(given.get("currency") or beside)) != beside:
        raise ValueError(f"the currency is {given['currency']}, and the sum insured is in {beside}")
    return given | {"currency": beside}


class ClaimAttributes(Request):
    """An attribute that is left out keeps its value, and null clears it."""

    season: Name | None = None
    plot: Name | None = None
    farmer: Name | None = None
    farmer_name: Name | None = None
    phone: Name | None = None
    payee: Name | None = None
    sum_insured: Amount | None = None
    currency: Currency | None = None
    loss_reported: date | None = None
    insured_crop: Name | None = None
    region: Name | None = None
    submitter: Name | None = None

    _currency = model_validator(mode="before")(with_currency_of_amount)


class Enrolment(ClaimAttributes):
    name: Given


class Correction(ClaimAttributes):
    name: Given | None = None


class NewPaymentDecision(Request):
    decision: PaymentDecision
    reason: Note = Field("", description="Needed to hold a claim, or to find it not payable.")


class NewRuling(Request):
    other_id: RowId
    ruling: Ruling
    reason: Note = ""


class NewReturn(Request):
    reason: Note = ""


class CauseMapping(Request):
    cause: Given
    peril: Annotated[Peril, BeforeValidator(lambda text: peril_named(str(text)) or text)]


class SeasonTerms(Request):
    season: Name = Field(description="Empty for the assessed claims that have no season.")
    terms: Terms


class TermsVersion(SeasonTerms):
    id: int
    at: datetime
    author: str


class TermsOverview(BaseModel):
    default: Terms = Field(description="The policy's terms, which hold for each season that has none of its own.")
    seasons: list[TermsVersion]
    mapped_causes: dict[str, Peril]
    unmapped_causes: list[str] = Field(description="The causes that hold claims until they are mapped.")


class Resettled(BaseModel):
    claims: int = Field(description="The assessed claims whose account was worked out again.")


class Total(BaseModel):
    currency: str | None
    claims: int
    amount: Decimal
    without_amount: int = Field(description="Of those claims, how many have no sum insured.")


class ListedAccount(BaseModel):
    claim_id: int
    claim: str
    season: str | None
    state: PaymentState
    due: Decimal | None
    currency: str | None
    why_unpaid: str | None


class BatchPreview(BaseModel):
    """What the next batch would hold, if the caller made it now."""

    claims: int
    totals: list[Total]
    held: list[ListedAccount]
    overpaid: list[ListedAccount]
    unmapped_causes: list[str]


class NewBatch(BaseModel):
    batch: int | None = Field(description="Null if no claim is due.")
    totals: list[Total] = []


class Payment(BaseModel):
    """A row of a batch, as it was when the batch was made. Erasure empties the personal fields."""

    batch: int
    claim: str | None = None
    claim_id: int
    plot: str | None = None
    farmer: str | None = None
    season: str | None
    insured_crop: str | None
    region: str | None
    submitter: str | None = None
    crop: str | None
    cause: str | None
    stage: str | None
    extent: int | None
    assessed_at: datetime
    assessed_by: str
    reference: str
    amount: Decimal | None
    currency: str | None
    payee: str | None = None
    farmer_name: str | None = None
    other_causes: str | None = None
    sum_insured: Decimal | None = None
    paid_before: Decimal | None = None
    flags: str = ""


class ReportRow(BaseModel):
    """One season's claims of one crop, region and currency."""

    season: str
    crop: str
    region: str
    currency: str
    plots: int
    claims: int
    assessed: int
    losses: dict[str, int] = Field(description="Claims with a loss, by peril. One claim may count under several.")
    held: int
    owed: Decimal
    paid: Decimal
    due: Decimal
    paid_without_amount: int
    days_to_payment: float | None = Field(description="The median, from the loss to the claim's first batch.")
