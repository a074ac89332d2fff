"""What a tau version says. It is stored once and never changed."""

from datetime import datetime
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field


class Group(NamedTuple):
    """Claims that share a certificate. `region` is empty unless the policy groups by it."""

    crop: str
    single_photo: bool
    region: str = ""

    def __str__(self) -> str:
        parts = (self.crop or "unknown crop", "one photo" if self.single_photo else "several photos", self.region)
        return ", ".join(filter(None, parts))


def overlap(one: str, other: str) -> bool:
    """Whether two groups, as they are written, share claims. A crop's group takes in each of its regions'."""
    return one == other or one.startswith(f"{other}, ") or other.startswith(f"{one}, ")


class CertificateFigures(BaseModel):
    """What a certificate says. Without a `tau` it certifies nothing, and `why_not` says why."""

    model_config = ConfigDict(frozen=True)

    audits: int
    damaged: int
    unfinished: int = 0
    tau: float | None = None
    recall_bound: float | None = None
    expert_load: float = Field(1, description="The review load: the share of claims that go to people.")
    damaged_among_cleared: float | None = None
    more_damaged_needed: int = 0
    more_audits_needed: int | None = 0
    why_not: str = ""
    fast_track: float | None = None


class Certificate(CertificateFigures):
    """One group's certificate, with its evidence."""

    group: Group
    # The scores that `tau` was worked out from. They are stored apart, since every batch reads the rest.
    damaged_scores: list[float] = Field([], exclude=True)
    unfinished_scores: list[float] = Field([], exclude=True)


class TauVersionHeader(BaseModel):
    """What all the certificates of one recalibration share."""

    model_config = ConfigDict(frozen=True)

    id: int = 0
    created_at: datetime
    expires_at: datetime
    author: str
    note: str = ""
    bundle: str
    recall_floor: float
    confidence: float
    by_region: bool
    uncovered_perils: list[str]
    fast_track_precision: float
    # The share of claims that must be audited to keep up the evidence. The policy sets its bounds.
    audit_share: float
    # Release 0.1.0 certified a claim's highest score instead, so its certificates have lapsed.
    scores_series: bool = False
    # The bundle was chosen from this many on some of these audits, and they share the risk.
    bundles_compared: int = 1
    # Set by hand with `tau set`. It only ever lowers a certified tau.
    ceiling: float | None = None
    earlier_ceilings: list[float | None] = []
    # The version that first issued these certificates, where this one only changes the ceiling.
    copy_of: int | None = None
    # The evidence: audits with ids in this range.
    first_audit: int = 0
    last_audit: int = 0
    # They correct the probabilities that people are shown. Rules compare the scores as the bundle gave them.
    sentinel_temperature: float = 1
    expert_temperature: float = 1


class TauVersion(TauVersionHeader):
    certificates: list[Certificate]

    def tau_of(self, certificate: Certificate) -> float | None:
        if certificate.tau is None:
            return None
        return certificate.tau if self.ceiling is None else min(certificate.tau, self.ceiling)
