"""The agronomist-hours that reviews have taken, and that they will still take."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import ClaimStatus
from schemas.reasons import Reason
from schemas.reports import ReviewLoad
from schemas.tables.claims import assessments, claims, review_queue
from worker.db.database import count
from worker.policy.rules import ActiveRules

ANSWERS = sa.select(assessments.c.id).where(assessments.c.user_id.is_not(None))
EXPECTS_PHOTOS = (Reason.ENROLLED, Reason.SCORING, Reason.MONITORING, Reason.NOT_COMPLETE, Reason.PHOTOS_MISSING)


def review_load(connection: Connection, rules: ActiveRules) -> ReviewLoad:
    hours, reviews = rules.policy.review_minutes / 60, count(connection, ANSWERS)
    queued = count(connection, sa.select(review_queue.c.claim_id))
    kinds = (
        claims.c.photos > 0,
        (claims.c.status == ClaimStatus.OPEN) & claims.c.reason.in_(EXPECTS_PHOTOS),
        (claims.c.status == ClaimStatus.RETAKE) | (claims.c.reason == Reason.LATER_PHOTOS),
    )
    with_photos, incomplete, coming_back = (count(connection, sa.select(claims.c.id).where(kind)) for kind in kinds)
    first_reviews = queued + incomplete * share_reviewed(rules)
    return ReviewLoad(
        reviews=reviews,
        reviews_a_claim=reviews / with_photos if with_photos else None,
        hours_spent=hours * reviews,
        hours_last_week=hours * count(connection, ANSWERS.where(assessments.c.at > rules.now - timedelta(weeks=1))),
        hours_queued=hours * queued,
        hours_to_come=hours * (first_reviews * (1 + rules.policy.second_opinion_share) + coming_back),
    )


def share_reviewed(rules: ActiveRules) -> float:
    """The share of claims that need a person under the certificates in force, audits included."""
    certificates = rules.version.certificates if rules.version else []
    if not (audits := sum(one.audits for one in certificates)):
        return 1.0
    cleared = sum(one.audits * (1 - one.expert_load) for one in certificates if one.group in rules.taus) / audits
    return 1 - cleared * (1 - rules.audit_share)
