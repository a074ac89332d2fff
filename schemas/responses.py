"""What the API answers to writes and small look-ups."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from schemas.labels import Fate, Finding, PhotoState


class Question(BaseModel):
    """What the sender of a table must say before it can be read."""

    table: str
    date: str | None = Field(description="A date that reads both ways. Answer with `date_order`.")
    headers: list[str] | None = Field(description="Its headers, none of which names claims. Answer with `column`.")


class Problem(BaseModel):
    detail: str = Field(description="The cause, in words for a person.")
    problems: list[str] = Field([], description="Each fault, where a table or an upload has several.")
    fields: dict[str, str] = Field({}, description="What is wrong with each field.")
    question: Question | None = None
    tables: list[str] = Field([], description="The tables of an upload that are at fault. `leave_out` takes them.")


class Health(BaseModel):
    status: Literal["ok", "unavailable"]


class ClaimName(BaseModel):
    id: int
    name: str


class UploadItem(BaseModel):
    """A file of an upload, or a row of its manifest that met no file."""

    name: str
    fate: Fate
    remark: str | None = None
    claim_id: int | None = None
    photo_id: int | None = None


class FollowedItem(UploadItem):
    """An item, with what has become of its photo since."""

    claim: str | None
    state: PhotoState | None
    problem: str | None


class PastUpload(BaseModel):
    id: int
    at: datetime
    author: str
    claims: int
    fates: dict[Fate, int]


class UploadReceipt(BaseModel):
    id: int = Field(description="`GET /api/uploads/{id}/items` lists each file's fate and each unmatched row.")
    refused: list[UploadItem] = Field(description="The files that could not be taken. The others were.")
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
