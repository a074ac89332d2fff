"""What each submitter has to photograph again."""

import posixpath
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import ClaimStatus, Finding
from schemas.reasons import REASON_WORDS, Reason
from schemas.tables.claims import assessments, claims, notes
from schemas.tables.ledger import decisions, photos
from worker.db.photo_queries import PHOTOS_WITH_DECISION, is_usable
from worker.reports.rows import OUTCOME

COLUMNS = ("submitter", "claim", "claim_id", "farmer", "plot", "photo", "what_to_do")


def retakes(connection: Connection) -> list[dict[str, Any]]:
    about = (*claims.c["submitter", "farmer", "plot"], claims.c.name.label("claim"), claims.c.id.label("claim_id"))
    later = photos.alias("later")
    is_made_good = sa.exists().where(
        later.c.claim_id == photos.c.claim_id, later.c.key == photos.c.key, later.c.id > photos.c.id
    )
    unusable = (
        sa.select(*about, photos.c.key, sa.func.coalesce(decisions.c.reason, photos.c.error).label("what_to_do"))
        .select_from(PHOTOS_WITH_DECISION.join(claims, claims.c.id == photos.c.claim_id))
        .where(claims.c.status.in_([ClaimStatus.RETAKE, ClaimStatus.IN_REVIEW]), ~is_made_good)
        .where(claims.c.reason.in_([Reason.NO_USABLE_PHOTO, Reason.SOME_UNUSABLE]))
        .where(OUTCOME.is_not(None), ~is_usable())
    )
    request = (
        sa.select(notes.c.text)
        .select_from(notes.join(assessments))
        .where(notes.c.claim_id == claims.c.id, assessments.c.finding == Finding.RETAKE)
    )
    why = sa.func.coalesce(
        request.order_by(notes.c.id.desc()).limit(1).scalar_subquery(), REASON_WORDS[Reason.RETAKE_ASKED]
    )
    asked = sa.select(*about, sa.literal("").label("key"), why.label("what_to_do"))
    asked = asked.where(claims.c.status == ClaimStatus.RETAKE, claims.c.reason == Reason.RETAKE_ASKED)
    rows = [
        dict(row, photo=posixpath.basename(row["key"]))
        for query in (unusable, asked)
        for row in connection.execute(query).mappings()
    ]
    return sorted(rows, key=lambda row: (row["submitter"] is None, row["submitter"] or "", row["claim"], row["photo"]))
