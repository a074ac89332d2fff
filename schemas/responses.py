"""What the API answers to writes and small look-ups."""

from typing import Literal

from pydantic import BaseModel, Field

from schemas.labels import Finding


class Problem(BaseModel):
    detail: str = Field(description="The cause, in words for a person.")


class Health(BaseModel):
    status: Literal["ok", "unavailable"]


class ClaimName(BaseModel):
    id: int
    name: str


class UploadReceipt(BaseModel):
    photos: int
    new: int
    skipped: list[str] = Field(description="The first files that are neither photos nor manifests.")
    rows_without_photo: int
    erased: int = Field(description="Files and claims that were left out because they had been erased.")
    claims: list[ClaimName]


class EventReceipt(BaseModel):
    new: int = 0
    ignored: int = 0


class NextClaim(BaseModel):
    claim_id: int | None = Field(description="Null if nothing waits for the caller.")


class PhotosAhead(BaseModel):
    photo_ids: list[int]


class ClaimLock(BaseModel):
    evidence: str


class UndoneAnswer(BaseModel):
    claim_id: int


class LodgedAppeal(BaseModel):
    id: int


class SimilarPhoto(BaseModel):
    photo_id: int
    claim_id: int
    finding: Finding
    cause: str | None


class HeatMap(BaseModel):
    grid: list[list[float]] | None = Field(description="Null until it is drawn, and empty if it cannot be.")
