"""Draws the heat maps that people at the desk have asked for. A row with no grid is such a request."""

import logging
from typing import NamedTuple

import sqlalchemy as sa

from schemas.errors import BadInput
from schemas.tables.ledger import heat_maps, photos
from worker.db.database import Query
from worker.db.rows import fetch_all, select_row
from worker.inference.loading import LoadedPhoto
from worker.inference.occlusion import occlusion_map
from worker.scoring.pools.processes import BatchFailed
from worker.scoring.queue.leases import Scope
from worker.scoring.scorer import Scorer
from worker.scoring.stored import blaming_photos
from worker.storage.base import Address, Gone

log = logging.getLogger(__name__)

MAPS_A_TURN = 4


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
            return occlusion_map(model, photo.views) if photo.views else []
    except (BadInput, Gone, BatchFailed) as error:
        log.warning("Photo %d gets no heat map: %s", request.photo_id, error, extra={"photo_id": request.photo_id})
        return []
