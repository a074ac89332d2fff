"""Previews, heat maps and similar photos."""

import threading
from typing import Any, Literal

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response

from cropclaim.web.context import Config, Db, Number, Reader
from schemas.errors import NotFound
from schemas.labels import Outcome
from schemas.tables.ledger import decisions, heat_maps, photos
from worker.broker import wake_workers
from worker.db.database import insert, records
from worker.images import preview
from worker.review.viewing import photo_with_model
from worker.storage.photos import stored_bytes

router = APIRouter(tags=["photos"])
_decoding = threading.Semaphore(2)


@router.get("/photos/{photo_id}/{size}.jpg", response_class=Response)
def picture(db: Db, settings: Config, _: Reader, photo_id: Number, size: Literal["preview", "large"]) -> Response:
    """A JPEG with no EXIF. A preview is at most 60 KB."""
    query = sa.select(*photos.c["bucket", "key", "presence"], decisions.c.sha256).where(photos.c.id == photo_id)
    decoded = query.join(decisions, decisions.c.id == photos.c.decision_id).where(
        decisions.c.outcome != Outcome.UNREADABLE
    )
    with db.read() as connection:
        found = records(connection, decoded)
    # Only the very bytes that a worker has already decoded safely are decoded here.
    if not found or not (data := stored_bytes(settings, found[0])):
        raise NotFound("This photo cannot be shown.")
    with _decoding:
        encoded = preview.preview(data) if size == "preview" else preview.large(data)
    return Response(encoded, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


@router.get("/api/photos/{photo_id}/similar")
def similar(request: Request, db: Db, user: Reader, photo_id: Number) -> list[dict[str, Any]]:
    """The most similar photos of other, assessed claims."""
    found: list[dict[str, Any]] = request.app.state.similar.like(photo_with_model(db, user, photo_id))
    return found


@router.post("/api/photos/{photo_id}/heat-map")
def heat_map(db: Db, settings: Config, user: Reader, photo_id: Number, response: Response) -> dict[str, Any]:
    """Where the model looked, as rows of weights from 0 to 1. Answers 202 until a worker has drawn it."""
    bundle = photo_with_model(db, user, photo_id).bundle
    with db.write() as connection:
        connection.execute(
            insert(connection, heat_maps).values(photo_id=photo_id, bundle=bundle).on_conflict_do_nothing()
        )
        grid = connection.scalar(
            sa.select(heat_maps.c.grid).where(heat_maps.c.photo_id == photo_id, heat_maps.c.bundle == bundle)
        )
    if grid is None:
        wake_workers(settings)
        response.status_code = 202
    return {"grid": grid}
