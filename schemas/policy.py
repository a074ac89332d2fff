"""A programme's rules. They live in the database, so that every machine applies the same ones."""

from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from schemas.terms import Terms


def _in_order(season: tuple[date, date]) -> tuple[date, date]:
    if season[0] > season[1]:
        raise ValueError("a season cannot end before it starts")
    return season


class Policy(Terms):
    """The programme's rules. Its terms are those of every season that has none of its own."""

    quiet_days: float = Field(14, ge=0, le=365, description="Days without a new photo until a claim is complete")
    photo_days: int = Field(7, ge=1, le=365, description="Days from one photo of a plot to the next, during its season")
    review_warnings: bool = Field(
        False, description="Review a plot as soon as the model sees damage, during its season"
    )
    review_days: int = Field(7, ge=0, le=365, description="Days from entering the queue to a claim's deadline")
    second_opinion_share: float = Field(
        0.05, ge=0, le=1, description="Share of assessments that a second person redoes"
    )
    far_km: float = Field(1, gt=0, description="Distance from the plot at which a photo is flagged")
    seasons: dict[str, Annotated[tuple[date, date], AfterValidator(_in_order)]] = Field(
        {}, description="First and last day of each season that manifests name"
    )

    recall_floor: float = Field(0.95, ge=0.5, le=0.999, description="Share of damaged claims that must be reviewed")
    confidence: float = Field(0.95, ge=0.8, le=0.999, description="Confidence with which a certificate holds")
    audit_share: float = Field(0.25, gt=0, le=1, description="Share of claims audited while evidence is short")
    least_audit_share: float = Field(0.02, gt=0, le=1, description="Share of claims audited however much evidence")
    window_days: int = Field(180, ge=1, le=3650, description="Age of the oldest audit that counts as evidence")
    certificate_days: int = Field(30, ge=1, le=365, description="Days until a certificate lapses")
    recalibrate_seconds: int = Field(7 * 86400, ge=5, le=365 * 86400, description="Time between recalibrations")
    groups: Literal["crop", "crop_and_region"] = Field("crop", description="What each certificate covers")
    most_damaged_among_cleared: float = Field(0.1, gt=0, le=1, description="Cap on the damaged share of cleared claims")
    fast_track: bool = Field(False, description="Confirm clear covered damage without a person")
    fast_track_precision: float = Field(0.98, ge=0.8, le=0.999, description="Share of those that must be right")
    refit_claims: int | None = Field(
        100, ge=4, le=10**6, description="Assessed claims from which a candidate is first fitted"
    )

    retention_days: int | None = Field(None, ge=1, description="Age at which a settled claim's personal data is erased")
    review_minutes: float = Field(2, gt=0, le=600, description="Minutes that one review takes")
    weekly_hours: float = Field(40, gt=0, description="Agronomist-hours available in a week")

    @property
    def terms(self) -> Terms:
        return Terms(**self.model_dump(include=set(Terms.model_fields)))
