"""Agronomists' assessments as training data. Audited claims are left out: bundles are compared on those."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from schemas.errors import BadInput
from schemas.labels import HEALTHY, Finding
from schemas.review import Label
from schemas.settings import Settings
from schemas.tables.claims import assessments, claims
from schemas.tables.governance import audits
from schemas.tables.ledger import decisions, photos
from training.data.examples import DataSet, Example, unify_spellings
from training.workspace import work_folder
from worker.claims.records import best_day
from worker.db.database import Database
from worker.db.photo_queries import LATEST_DECISION, LISTED_DAY, is_usable
from worker.db.rows import fetch_all
from worker.progress import track
from worker.spreadsheets.writing import replacing
from worker.storage.photos import stored_bytes

GONE = "the file is no longer stored"


class AssessedPhoto(NamedTuple):
    """A usable photo, with its claim's final assessment."""

    id: int
    claim_id: int
    name: str
    taken_at: datetime | None
    received_at: datetime
    listed_day: date | None
    sha256: str
    finding: Finding
    crop: str | None
    cause: str | None
    stage: str | None
    extent: int | None
    photo_labels: dict[int, Label]
    photo_ids: list[int]
    plot: str | None
    insured_crop: str | None
    audited: bool


@dataclass(frozen=True)
class Review:
    """What an assessment says of one photo. A claim's stage and extent are those of its last day."""

    photo: AssessedPhoto
    crop: str
    condition: str
    stage: str
    extent: float | None
    # Whether the damage was found on the claim as a whole, so that this photo may not show it.
    of_whole_claim: bool
    on_last_day: bool

    @property
    def group(self) -> str:
        return self.photo.plot or f"#{self.photo.claim_id}"


def nothing_to_learn(data: DataSet) -> BadInput:
    return BadInput(f"No assessed claim outside the audits has a photo to learn from.{data.why_left_out()}")


def read_reviews(db: Database, data: DataSet, crop: str) -> list[Review]:
    """Reads what agronomists said of each photo.

    `crop` stands in where a claim names none. Photos that are passed over are added to `data.left_out`.
    """
    found, reviews = _assessed_photos(db), []
    last_day = {photo.claim_id: _day(photo) for photo in sorted(found, key=_day)}
    for photo in found:
        if photo.audited:
            data.left_out["its claim is an audit"].append(photo.name)
        elif review := _review(photo, crop, _day(photo) == last_day[photo.claim_id]):
            reviews.append(review)
        else:
            data.left_out["it needs a retake, or its claim names no crop and nor does --crops"].append(photo.name)
    return reviews


@contextmanager
def with_reviews(db: Database, settings: Settings, data: DataSet, out: Path, crop: str) -> Iterator[DataSet]:
    """Adds the assessed photos to `data`, for tuning a backbone, with a claim's damage on its last day's photos only.

    They are copied beside `out`, and stay there if the run is interrupted.
    """
    (folder := work_folder(out) / "reviews").mkdir(parents=True, exist_ok=True, mode=0o700)
    reviewed = []
    for review in track(read_reviews(db, data, crop), "Fetching assessed photos"):
        if (path := folder / review.photo.sha256).exists() or _fetch(db, settings, review.photo, path):
            condition = "" if review.of_whole_claim and not review.on_last_day else review.condition
            labels = (review.crop, condition, review.stage, review.extent)
            reviewed.append(Example(path, *labels, group=review.group, source="reviews"))
        else:
            data.left_out[GONE].append(review.photo.name)
    try:
        if not reviewed:
            raise nothing_to_learn(data)
        data.examples = unify_spellings(data.examples + reviewed)
        yield data
    except BadInput:
        _remove(folder)
        raise
    _remove(folder)


def _assessed_photos(db: Database) -> list[AssessedPhoto]:
    query = (
        sa.select(
            *photos.c["id", "claim_id", "name", "taken_at", "received_at"],
            *assessments.c["finding", "crop", "cause", "stage", "extent", "photo_labels", "photo_ids"],
            *claims.c["plot", "insured_crop"],
            decisions.c.sha256,
            LISTED_DAY.label("listed_day"),
            sa.exists().where(audits.c.claim_id == claims.c.id).label("audited"),
        )
        .select_from(claims.join(assessments, assessments.c.id == claims.c.assessment_id))
        .join(photos, photos.c.claim_id == claims.c.id)
        .join(decisions, LATEST_DECISION)
        .where(assessments.c.user_id.is_not(None), is_usable(), ~claims.c.erased)
    )
    with db.read() as connection:
        found = fetch_all(connection, AssessedPhoto, query.order_by(photos.c.id))
    # An answer says nothing of later photos.
    return [photo for photo in found if photo.id in photo.photo_ids]


def _day(photo: AssessedPhoto) -> date:
    return best_day(photo.taken_at, photo.listed_day, photo.received_at).day


def _review(photo: AssessedPhoto, otherwise: str, on_last_day: bool) -> Review | None:
    own = photo.photo_labels.get(photo.id)
    label = own or photo
    crop = label.crop or photo.crop or photo.insured_crop or otherwise
    if not crop or label.finding == Finding.RETAKE:
        return None
    stage, extent = (label.stage or "", label.extent) if own or on_last_day else ("", None)
    if not label.cause:
        return Review(photo, crop, HEALTHY, stage, None, False, on_last_day)
    return Review(photo, crop, label.cause, stage, extent, not own, on_last_day)


def _fetch(db: Database, settings: Settings, photo: AssessedPhoto, path: Path) -> bool:
    if data := stored_bytes(db, settings, photo.id):
        with replacing(path) as draft:
            draft.write_bytes(data)
    return bool(data)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder)
    with suppress(OSError):
        folder.parent.rmdir()
