"""Takes an answer back. It stays in the history."""

from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import Conflict, Forbidden, NotFound
from schemas.labels import Finding
from schemas.rows import AssessmentRow
from schemas.tables.claims import appeals, assessments, claims, retractions
from schemas.tables.payments import payments
from worker import clock
from worker.auth.roles import Right, User
from worker.claims.queries import NOT_RETRACTED, lock_claims
from worker.claims.refresh import refresh_claims
from worker.db.activity import log_activity
from worker.db.rows import fetch_first, select_row
from worker.review import queue

UNDO_WITHIN = timedelta(hours=12)
_later = assessments.alias("later")
# That nothing has been built on an answer: no payment, no later answer and no appeal.
IS_REVERSIBLE = sa.and_(
    ~sa.exists().where(claims.c.id == assessments.c.claim_id, claims.c.erased).correlate(assessments),
    ~sa.exists().where(payments.c.claim_id == assessments.c.claim_id, payments.c.assessment_id == assessments.c.id),
    ~sa.exists().where(appeals.c.claim_id == assessments.c.claim_id, appeals.c.at > assessments.c.at),
    ~sa.exists().where(
        _later.c.claim_id == assessments.c.claim_id,
        _later.c.id > assessments.c.id,
        _later.c.id.not_in(sa.select(retractions.c.assessment_id)),
    ),
)


class LastAnswer(NamedTuple):
    id: int
    finding: Finding
    cause: str | None
    claim: str
    is_reversible: bool


def last_answer(connection: Connection, user: User) -> LastAnswer | None:
    """This person's last answer, while it is recent."""
    latest = sa.select(sa.func.max(assessments.c.id)).where(assessments.c.user_id == user.id).scalar_subquery()
    named = select_row(LastAnswer, assessments, claim=claims.c.name, is_reversible=IS_REVERSIBLE)
    recent = (assessments.c.id == latest, NOT_RETRACTED, assessments.c.at > clock.now() - UNDO_WITHIN)
    return fetch_first(connection, LastAnswer, named.select_from(assessments.join(claims)).where(*recent))


def undo(connection: Connection, user: User, assessment_id: int, last_only: bool = True) -> int:
    """Takes the answer back and locks its claim for the same person again. Returns the claim."""
    user.require(Right.REVIEW)
    this = assessments.c.id == assessment_id
    if not (found := fetch_first(connection, AssessmentRow, sa.select(assessments).where(this))):
        raise NotFound(f"There is no assessment {assessment_id}.")
    if found.user_id != user.id:
        raise Forbidden("Only the person who gave an answer can undo it.")
    lock_claims(connection, [found.claim_id])
    state = connection.execute(sa.select(NOT_RETRACTED, IS_REVERSIBLE).select_from(assessments).where(this))
    stands, is_reversible = state.one()
    if not stands:
        return found.claim_id
    if last_only and (not (last := last_answer(connection, user)) or last.id != assessment_id):
        raise Conflict("Only your last answer can be undone, within 12 hours. Appeal the claim instead.")
    if not is_reversible:
        raise Conflict("The claim has moved on since your earlier answer, so that can no longer be undone.")
    connection.execute(retractions.insert().values(assessment_id=assessment_id, at=clock.now()))
    refresh_claims(connection, [found.claim_id])
    with suppress(Conflict, Forbidden):
        queue.take(connection, user, found.claim_id)
    log_activity(connection, user.name, "undo", f"claim #{found.claim_id}")
    return found.claim_id
