"""What became of one source's photos."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import Outcome, Route
from schemas.tables.claims import claims
from schemas.tables.ledger import decisions, photos
from worker.db.database import count, count_by
from worker.db.photo_queries import FAILED, PHOTOS_WITH_DECISION, is_usable
from worker.reports.rows import OUTCOME, Filters
from worker.storage.sources import Source


def source_summary(connection: Connection, source: Source) -> dict[str, Any]:
    here = Filters(source).of_photos()

    def per_photo(column: sa.ColumnElement[Any], *conditions: sa.ColumnElement[bool]) -> dict[Any, int]:
        return count_by(connection, sa.select(column).select_from(PHOTOS_WITH_DECISION).where(*here, *conditions))

    outcomes = per_photo(OUTCOME)
    own_claims = claims.c.id.in_(sa.select(photos.c.claim_id).where(*here))
    retake = sa.and_(~is_usable(), OUTCOME.is_not(None))
    return {
        "source": str(source),
        "photos": sum(outcomes.values()),
        "outcomes": {outcome.value: outcomes.get(outcome, 0) for outcome in Outcome},
        "waiting": outcomes.get(None, 0),
        "failed": count(connection, sa.select(photos.c.id).where(*here, FAILED)),
        "flagged": count(connection, sa.select(photos.c.id).where(*here, photos.c.flags != "")),
        "described": per_photo(decisions.c.crop + ": " + decisions.c.view, decisions.c.route == Route.DESCRIBED),
        "conditions": per_photo(
            decisions.c.crop + ": " + decisions.c.condition, decisions.c.outcome == Outcome.DAMAGED
        ),
        "retakes": per_photo(sa.func.coalesce(decisions.c.reason, photos.c.error), retake),
        "claims": count_by(connection, sa.select(claims.c.status).where(own_claims)),
        "models": per_photo(decisions.c.bundle, decisions.c.bundle.is_not(None)),
    }
