"""Judges photos of the ledger with what it knows of them: their insured crop, and any embedding that it kept."""

from collections.abc import Mapping

import sqlalchemy as sa

from schemas.tables.claims import claims
from schemas.tables.ledger import photos
from worker.db.database import Database, in_values
from worker.inference.cascade import Judgement, TauFor, judge, own_tau
from worker.inference.model import Model, Views
from worker.scoring.embeddings import kept_embeddings


def judge_stored(
    db: Database, model: Model, views: Mapping[int, Views], tau_for: TauFor = own_tau
) -> tuple[dict[int, Judgement], dict[int, str]]:
    """By photo id: the judgement, and the insured crop that the model was told, if it takes one."""
    insured: dict[int, str] = {}
    kept: dict[int, bytes] = {}
    if model.manifest.language:
        with db.read() as connection:
            crops = sa.select(photos.c.id, claims.c.insured_crop).join(claims, claims.c.id == photos.c.claim_id)
            found = connection.execute(crops.where(in_values(connection, photos.c.id, views)))
            insured = {row.id: row.insured_crop or "" for row in found}
            kept = kept_embeddings(connection, model.manifest.networks, views)
    judged = judge(
        model, list(views.values()), tau_for, [insured.get(i, "") for i in views], list(map(kept.get, views))
    )
    return dict(zip(views, judged, strict=True)), insured
