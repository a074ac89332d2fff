"""What people said about a claim: their answers and appeals, with their notes."""

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.review import GivenAnswer, GivenAppeal
from schemas.tables.access import users
from schemas.tables.claims import appeals, assessments, notes, retractions

ANSWERS = (
    sa.select(assessments, users.c.name.label("author"), notes.c.text.label("note"))
    .add_columns(retractions.c.at.label("undone_at"))
    .select_from(assessments.outerjoin(users).outerjoin(retractions))
    .outerjoin(notes, (notes.c.claim_id == assessments.c.claim_id) & (notes.c.assessment_id == assessments.c.id))
    .where(assessments.c.claim_id == sa.bindparam("claim"))
    .order_by(assessments.c.id)
)
APPEALS = (
    sa.select(appeals.c.id, appeals.c.at, users.c.name.label("author"), notes.c.text.label("reason"))
    .select_from(appeals.join(users))
    .outerjoin(notes, (notes.c.claim_id == appeals.c.claim_id) & (notes.c.appeal_id == appeals.c.id))
    .where(appeals.c.claim_id == sa.bindparam("claim"))
    .order_by(appeals.c.id)
)


def answers_of(connection: Connection, claim_id: int) -> list[GivenAnswer]:
    return [GivenAnswer(**row) for row in connection.execute(ANSWERS, {"claim": claim_id}).mappings()]


def appeals_of(connection: Connection, claim_id: int) -> list[GivenAppeal]:
    return [GivenAppeal(**row) for row in connection.execute(APPEALS, {"claim": claim_id}).mappings()]
