"""What each field agent has to photograph: plots whose photo is overdue, and photos to take again."""

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import Finding, name_key
from schemas.reasons import REASON_WORDS, Reason
from schemas.review import Visit
from schemas.tables.claims import assessments, claims, notes
from worker import clock
from worker.db.database import count


def count_retakes(connection: Connection) -> int:
    """The claims that need a visit."""
    return count(connection, sa.select(claims.c.id).where(_needs_visit()))


def _needs_visit() -> sa.ColumnElement[bool]:
    return claims.c.retakes.is_not(None) | (claims.c.photo_due < clock.now().date())


def retakes(connection: Connection, submitter: str = "") -> list[Visit]:
    """By field agent. With `submitter`, only that one's."""
    asked = assessments.alias("asked")
    last_request = sa.select(sa.func.max(asked.c.id)).where(
        asked.c.claim_id == claims.c.id, asked.c.finding == Finding.RETAKE
    )
    note = sa.select(notes.c.text).where(
        notes.c.claim_id == claims.c.id, notes.c.assessment_id == last_request.correlate(claims).scalar_subquery()
    )
    query = sa.select(
        claims.c.name.label("claim"),
        claims.c.id.label("claim_id"),
        *claims.c["submitter", "farmer", "plot", "season", "farmer_name", "phone", "region", "retakes", "photo_due"],
        note.scalar_subquery().label("note"),
    ).where(_needs_visit())
    visits = []
    for row in connection.execute(query).mappings():
        if submitter and name_key(row["submitter"] or "") != name_key(submitter):
            continue
        asked_for = row["note"] or REASON_WORDS[Reason.RETAKE_ASKED]
        requests = row["retakes"] or [("", f"Its photo was due on {row['photo_due']}.")]
        visits += [Visit(**row, photo=photo, what_to_do=text or asked_for) for photo, text in requests]
    return sorted(visits, key=lambda one: (one.submitter is None, one.submitter or "", one.claim, one.photo))
