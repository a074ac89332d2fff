"""Judges photos of the ledger with what it knows of them: their insured crop, and any embedding that it kept."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import sqlalchemy as sa

from schemas.errors import CropclaimError
from schemas.tables.claims import claims
from schemas.tables.ledger import photos
from worker.db.database import Database, in_values
from worker.inference.cascade import Judgement, TauFor, judge, own_tau
from worker.inference.model import Model, Views
from worker.scoring.embeddings import kept_embeddings
from worker.scoring.pools.processes import BatchFailed


def judge_stored(
    db: Database, model: Model, views: Mapping[int, Views], tau_for: TauFor = own_tau
) -> tuple[dict[int, Judgement], dict[int, str]]:
    """Judges photos. Gives by photo id the judgement, and the insured crop that the model was told, if it takes one."""
    insured: dict[int, str] = {}
    kept: dict[int, bytes] = {}
    if model.manifest.language:
        with db.read() as connection:
            crops = sa.select(photos.c.id, claims.c.insured_crop).join(claims, claims.c.id == photos.c.claim_id)
            found = connection.execute(crops.where(in_values(connection, photos.c.id, views)))
            insured = {row.id: row.insured_crop or "" for row in found}
            kept = kept_embeddings(connection, model.manifest.networks, views)
    crops_told = [insured.get(photo_id, "") for photo_id in views]
    with blaming_photos(model):
        judged = judge(model, list(views.values()), tau_for, crops_told, list(map(kept.get, views)))
    return dict(zip(views, judged, strict=True)), insured


@contextmanager
def blaming_photos(model: Model) -> Iterator[None]:
    """Turns a failure of inference into `BatchFailed`, unless the model fails on a blank photo too."""
    try:
        yield
    except CropclaimError:
        raise
    except Exception as error:
        model.check()
        raise BatchFailed("Inference failed.") from error
