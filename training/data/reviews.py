"""Agronomists' assessments as training data. Audited claims are left out: bundles are compared on those."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import sqlalchemy as sa

from schemas.errors import BadInput
from schemas.labels import HEALTHY, Finding
from schemas.settings import Settings
from schemas.tables.claims import assessments, claims
from schemas.tables.governance import audits
from schemas.tables.ledger import decisions, manifest_rows, photos
from training.data.examples import DataSet, Example, unify_spellings
from training.workspace import work_folder
from worker.claims.context import best_day
from worker.db.database import Database, Record, records
from worker.progress import track
from worker.spreadsheets.writing import replacing
from worker.storage.photos import stored_bytes

GONE = "the file is no longer stored"


@dataclass(frozen=True)
class Review:
    """What an assessment says of one photo. A claim's stage and extent are those of its last day."""

    photo: Record
    crop: str
    condition: str
    stage: str
    extent: float | None
    # Whether the damage was found on the claim as a whole, so that this photo may not show it.
    of_whole_claim: bool
    on_last_day: bool

    @property
    def group(self) -> str:
        return str(self.photo.plot or f"#{self.photo.claim_id}")


def nothing_to_learn(data: DataSet) -> BadInput:
    return BadInput(f"No assessed claim outside the audits has a photo to learn from.{data.why_left_out()}")


def read_reviews(db: Database, data: DataSet, crop: str) -> list[Review]:
    """`crop` stands in where a claim names none. Photos that are passed over are added to `data.left_out`."""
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
        if (path := folder / review.photo.sha256).exists() or _fetch(settings, review.photo, path):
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


def _assessed_photos(db: Database) -> list[Record]:
    listed_day = sa.select(sa.func.max(manifest_rows.c.date)).where(manifest_rows.c.photo_id == photos.c.id)
    query = (
        sa.select(
            *photos.c["id", "claim_id", "bucket", "key", "name", "presence", "taken_at", "received_at"],
            *assessments.c["finding", "crop", "cause", "stage", "extent", "photo_labels"],
            *claims.c["plot", "insured_crop"],
            decisions.c.sha256,
            listed_day.scalar_subquery().label("date"),
            sa.exists().where(audits.c.claim_id == claims.c.id).label("audited"),
        )
        .select_from(claims.join(assessments, assessments.c.id == claims.c.assessment_id))
        .join(photos, photos.c.claim_id == claims.c.id)
        .join(decisions, decisions.c.id == photos.c.decision_id)
        .where(assessments.c.user_id.is_not(None), decisions.c.p_damaged.is_not(None), ~claims.c.erased)
    )
    with db.read() as connection:
        return records(connection, query.order_by(photos.c.id))


def _day(photo: Record) -> date:
    return best_day(photo, photo.date)[0]


def _review(photo: Record, otherwise: str, on_last_day: bool) -> Review | None:
    own = photo.photo_labels.get(str(photo.id))
    label = own or vars(photo)
    if (
        not (crop := label["crop"] or photo.crop or photo.insured_crop or otherwise)
        or label["finding"] == Finding.RETAKE
    ):
        return None
    stage, extent = (label["stage"] or "", label["extent"]) if own or on_last_day else ("", None)
    if label["finding"] == Finding.HEALTHY:
        return Review(photo, crop, HEALTHY, stage, None, False, on_last_day)
    return Review(photo, crop, label["cause"], stage, extent, not own, on_last_day)


def _fetch(settings: Settings, photo: Record, path: Path) -> bool:
    if data := stored_bytes(settings, photo):
        with replacing(path) as draft:
            draft.write_bytes(data)
    return bool(data)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder)
    with suppress(OSError):
        folder.parent.rmdir()
