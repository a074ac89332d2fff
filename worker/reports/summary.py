"""What became of one source's photos."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import Outcome, Route
from schemas.tables.claims import claims
from schemas.tables.ledger import decisions, photos
from worker.db.database import Query, count, count_by
from worker.db.photo_queries import FAILED, PHOTOS_WITH_DECISION, PLACES, is_usable
from worker.reports.rows import OUTCOME, is_held_by
from worker.storage.sources import Source


def source_summary(connection: Connection, source: Source) -> dict[str, Any]:
    files = PHOTOS_WITH_DECISION.join(PLACES, PLACES.c.photo_id == photos.c.id)

    def of_files(column: sa.ColumnElement[Any], *conditions: sa.ColumnElement[bool] | sa.TextClause) -> Query:
        return sa.select(column).select_from(files).where(is_held_by(source), *conditions)

    def per_photo(column: sa.ColumnElement[Any], *conditions: sa.ColumnElement[bool]) -> dict[Any, int]:
        return count_by(connection, of_files(column, *conditions))

    outcomes = per_photo(OUTCOME)
    own_claims = claims.c.id.in_(of_files(photos.c.claim_id))
    retake = sa.and_(~is_usable(), OUTCOME.is_not(None))
    return {
        "source": str(source),
        "photos": sum(outcomes.values()),
        "outcomes": {outcome.value: outcomes.get(outcome, 0) for outcome in Outcome},
        "waiting": outcomes.get(None, 0),
        "failed": count(connection, of_files(photos.c.id, FAILED)),
        "flagged": count(connection, of_files(photos.c.id, photos.c.flags != "")),
        "described": per_photo(decisions.c.crop + ": " + decisions.c.view, decisions.c.route == Route.DESCRIBED),
        "conditions": per_photo(
            decisions.c.crop + ": " + decisions.c.condition, decisions.c.outcome == Outcome.DAMAGED
        ),
        "retakes": per_photo(sa.func.coalesce(decisions.c.reason, photos.c.error), retake),
        "claims": count_by(connection, sa.select(claims.c.status).where(own_claims)),
        "models": per_photo(decisions.c.bundle, decisions.c.bundle.is_not(None)),
    }
