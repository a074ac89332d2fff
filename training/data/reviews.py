"""Agronomists' assessments as training data. Audited claims are left out: bundles are compared on those."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
from worker.claims.dossier import best_day
from worker.progress import track
from worker.storage.photos import stored_bytes
from worker.store.database import Database, Record, records
from worker.tabular.writing import replacing


@contextmanager
def with_reviews(db: Database, settings: Settings, data: DataSet, out: Path) -> Iterator[DataSet]:
    """Adds the assessed photos to `data`. They are copied beside `out`, and stay there if the run is interrupted."""
    (folder := work_folder(out) / "reviews").mkdir(parents=True, exist_ok=True, mode=0o700)
    found = _assessed_photos(db)
    last_day = {photo.claim_id: _day(photo) for photo in sorted(found, key=_day)}
    reviewed = []
    for photo in track(found, "Fetching assessed photos"):
        path = folder / photo.sha256
        if photo.audited:
            data.left_out["its claim is an audit"].append(photo.name)
        elif not (label := _label(photo, _day(photo) == last_day[photo.claim_id])):
            data.left_out["its assessment names no crop, or asks for a retake"].append(photo.name)
        elif path.exists() or _fetch(settings, photo, path):
            reviewed.append(Example(path, *label, group=photo.plot or f"#{photo.claim_id}", source="reviews"))
        else:
            data.left_out["the file is no longer stored"].append(photo.name)
    try:
        if not reviewed:
            raise BadInput("No assessed claim outside the audits has a photo to learn from.")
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


def _label(photo: Record, is_latest: bool) -> tuple[str, str, str, float | None] | None:
    """Crop, condition, stage and extent. A claim's damage and stage are taken to show only on its last day."""
    own = photo.photo_labels.get(str(photo.id))
    label = own or vars(photo)
    if not (crop := label["crop"] or photo.crop or photo.insured_crop) or label["finding"] == Finding.RETAKE:
        return None
    stage = label["stage"] or "" if own or is_latest else ""
    if label["finding"] == Finding.HEALTHY:
        return crop, HEALTHY, stage, None
    return (crop, label["cause"], stage, label["extent"]) if own or is_latest else (crop, "", "", None)


def _fetch(settings: Settings, photo: Record, path: Path) -> bool:
    if data := stored_bytes(settings, photo):
        with replacing(path) as draft:
            draft.write_bytes(data)
    return bool(data)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder)
    with suppress(OSError):
        folder.parent.rmdir()
