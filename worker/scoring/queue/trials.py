from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.tables.governance import audits, bundle_changes, shadow_decisions
from schemas.tables.ledger import decisions, photos
from worker import clock
from worker.db.database import Query
from worker.db.photo_queries import LATEST_DECISION, is_usable
from worker.policy.bundle_roles import SHADOW
from worker.policy.programme import current_policy

"""Which photos a bundle has yet to score in shadow."""


def awaiting_shadow(connection: Connection, bundle: str, audits_only: bool) -> list[Query]:
    """The ids of the photos that `bundle` has yet to score: audited ones, and those decided since its trial began."""
    done = sa.exists().where(shadow_decisions.c.photo_id == photos.c.id, shadow_decisions.c.bundle == bundle)
    scored = sa.select(photos.c.id).join(decisions, LATEST_DECISION)
    earlier = decisions.alias("earlier")
    decided = sa.exists().where(earlier.c.photo_id == photos.c.id, earlier.c.bundle == bundle)
    scored = scored.where(is_usable(), decisions.c.bundle != bundle, ~done, ~decided)
    oldest = clock.now() - timedelta(days=current_policy(connection).window_days)
    queries = [scored.where(photos.c.claim_id.in_(sa.select(audits.c.claim_id).where(audits.c.drawn_at >= oldest)))]
    began = connection.scalar(sa.select(sa.func.max(bundle_changes.c.at)).where(bundle_changes.c.role == SHADOW))
    if began and not audits_only:
        queries.append(scored.where(decisions.c.decided_at >= began))
    return queries
