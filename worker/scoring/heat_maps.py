"""Draws the heat maps that people at the desk have asked for. A row with no grid is such a request."""

import logging
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from PIL import Image

from schemas.errors import BadInput
from schemas.tables.ledger import heat_maps, photos
from worker.db.database import Query
from worker.db.rows import fetch_all, select_row
from worker.inference.loading import WHOLE, Box, LoadedPhoto
from worker.inference.occlusion import occlusion_map
from worker.scoring.pools.processes import BatchFailed
from worker.scoring.queue.leases import Scope
from worker.scoring.scorer import Scorer
from worker.scoring.stored import blaming_photos
from worker.storage.base import Address, Gone

log = logging.getLogger(__name__)

MAPS_A_TURN = 4
FRAMED_CELLS = 32


class Request(NamedTuple):
    photo_id: int
    bundle: str


def requested_heat_maps(scope: Scope) -> Query:
    return (
        select_row(Request, heat_maps, photos)
        .select_from(heat_maps.join(photos))
        .where(heat_maps.c.grid.is_(None), scope)
    )


def draw_heat_maps(scorer: Scorer, scope: Scope) -> int:
    """Draws a few, and counts them. In an outage it raises the store's error, and the requests stay."""
    with scorer.db.read() as connection:
        # At random, so that one whose store is out does not stand before the others for ever.
        some = requested_heat_maps(scope).order_by(sa.func.random()).limit(MAPS_A_TURN)
        requests = fetch_all(connection, Request, some)
    for request in requests:
        grid = _draw(scorer, request)
        this = (heat_maps.c.photo_id == request.photo_id, heat_maps.c.bundle == request.bundle)
        with scorer.db.write() as connection:
            connection.execute(heat_maps.update().where(*this).values(grid=grid))
    return len(requests)


def _draw(scorer: Scorer, request: Request) -> list[list[float]]:
    """The heat map, or an empty one where waiting would not help."""
    try:
        model = scorer.model(request.bundle)
        with scorer.db.read() as connection:
            addresses = fetch_all(
                connection, Address, select_row(Address, photos).where(photos.c.id == request.photo_id)
            )
        (photo,) = scorer.decoders.load(addresses, model.manifest.sizes)
        if not isinstance(photo, LoadedPhoto):
            raise photo
        with blaming_photos(model):
            return _in_its_frame(occlusion_map(model, photo.views), photo.box) if photo.views else []
    except (BadInput, Gone, BatchFailed) as error:
        log.warning("Photo %d gets no heat map: %s", request.photo_id, error, extra={"photo_id": request.photo_id})
        return []


def _in_its_frame(grid: list[list[float]], box: Box) -> list[list[float]]:
    """The map of a photo that fills only part of a screenshot, as a map of the whole."""
    if box == WHOLE:
        return grid
    left, top, right, bottom = (round(FRAMED_CELLS * side) for side in box)
    whole = Image.new("F", (FRAMED_CELLS, FRAMED_CELLS))
    whole.paste(
        Image.fromarray(np.array(grid, np.float32)).resize((right - left, bottom - top), Image.Resampling.BILINEAR),
        (left, top),
    )
    cells: list[list[float]] = np.asarray(whole, float).round(2).tolist()
    return cells
