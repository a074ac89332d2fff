"""Previews, heat maps and similar photos."""

import threading
from typing import Literal

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response

from cropclaim.web.context import Config, Db, Number, Reader
from schemas.errors import NotFound
from schemas.labels import Outcome
from schemas.responses import HeatMap, SimilarPhoto
from schemas.tables.ledger import decisions, heat_maps, photos
from worker.broker import wake_workers
from worker.db.bulk import insert_each
from worker.db.photo_queries import DecidedPhoto, select_decided_photos
from worker.db.rows import fetch_first
from worker.images import preview
from worker.review.viewing import photo_with_model
from worker.storage.photos import stored_bytes

router = APIRouter(tags=["photos"])
Size = Literal["thumbnail", "preview", "large"]
DRAWN_BY = {"thumbnail": preview.thumbnail, "preview": preview.preview, "large": preview.large}
_decoding = threading.Semaphore(2)


@router.get("/photos/{photo_id}/{size}.jpg", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def picture(db: Db, settings: Config, _: Reader, photo_id: Number, size: Size) -> Response:
    """A JPEG with no EXIF. A preview is at most 60 KB."""
    decoded = select_decided_photos().where(photos.c.id == photo_id, decisions.c.outcome != Outcome.UNREADABLE)
    with db.read() as connection:
        photo = fetch_first(connection, DecidedPhoto, decoded)
    # Only the very bytes that a worker has already decoded safely are decoded here.
    if not photo or not (data := stored_bytes(db, settings, photo.id)):
        raise NotFound("This photo cannot be shown.")
    with _decoding:
        encoded = DRAWN_BY[size](data)
    return Response(encoded, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


@router.get("/api/photos/{photo_id}/similar")
def similar(request: Request, db: Db, user: Reader, photo_id: Number) -> list[SimilarPhoto]:
    """The most similar photos of other, assessed claims."""
    found: list[SimilarPhoto] = request.app.state.similar.like(photo_with_model(db, user, photo_id))
    return found


@router.post("/api/photos/{photo_id}/heat-map", responses={202: {"model": HeatMap}})
def heat_map(db: Db, settings: Config, user: Reader, photo_id: Number, response: Response) -> HeatMap:
    """Where the model looked, as rows of weights from 0 to 1. Answers 202 until a worker has drawn it."""
    bundle = photo_with_model(db, user, photo_id).bundle
    this = (heat_maps.c.photo_id == photo_id, heat_maps.c.bundle == bundle)
    with db.write() as connection:
        insert_each(connection, heat_maps, [{"photo_id": photo_id, "bundle": bundle}], skip_known=True)
        grid = connection.scalar(sa.select(heat_maps.c.grid).where(*this))
        if grid == []:
            # The file may come back, so whoever asks next gets another try.
            connection.execute(heat_maps.delete().where(*this))
    if grid is None:
        wake_workers(settings)
        response.status_code = 202
    return HeatMap(grid=grid)
