"""What each person must not yet see of a claim, so that an audit stays blind and a second opinion independent.

Only someone who could still give that answer is kept from anything.
"""

from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import CONCLUSIVE, StepKind, Task
from schemas.tables.claims import assessments, claims, review_queue, viewings
from worker.auth.roles import Right, User
from worker.claims.queries import load_claim
from worker.db.activity import log_activity
from worker.db.database import insert
from worker.review.queue import release


class Withheld(NamedTuple):
    model: bool
    answers: bool

    def hides(self, kind: StepKind) -> bool:
        if kind in (StepKind.DECISION, StepKind.MODEL):
            return self.model
        return self.answers and kind in (StepKind.FINDING, StepKind.PAYMENT)


def withheld_from(connection: Connection, user: User, claim_id: int) -> Withheld:
    query = sa.select(model_is_withheld(user), answers_are_withheld(user)).select_from(claims)
    return Withheld(*map(bool, connection.execute(query.where(claims.c.id == claim_id)).one()))


def model_is_withheld(user: User) -> sa.ColumnElement[bool]:
    """The condition on a claim that it awaits an audit, which this person could give blind."""
    return claims.c.blind & ~_has_viewed(user) if user.may(Right.REVIEW) else sa.false()


def answers_are_withheld(user: User) -> sa.ColumnElement[bool]:
    """The condition on a claim that it has a finding, and awaits another which this person could give independently."""
    if not user.may(Right.REVIEW):
        return sa.false()

    def awaits(task: Task) -> sa.Exists:
        queued = (review_queue.c.claim_id == claims.c.id, review_queue.c.task == task)
        return sa.exists().where(*queued).correlate(claims)

    earlier = assessments.alias("earlier")
    found = sa.exists().where(earlier.c.claim_id == claims.c.id, earlier.c.finding.in_(CONCLUSIVE)).correlate(claims)
    for_audit = awaits(Task.AUDIT) & ~_has_viewed(user)
    for_second_opinion = awaits(Task.SECOND_OPINION) & ~_has_viewed(user).where(viewings.c.saw_answers)
    return (for_audit | for_second_opinion) & found & ~found.where(earlier.c.user_id == user.id)


def reveal(connection: Connection, user: User, claim_id: int) -> None:
    """Shows a supervisor all of a claim. Its audit or second opinion then goes to somebody else, if anyone is left."""
    user.require(Right.SUPERVISE)
    load_claim(connection, claim_id)
    seen = insert(connection, viewings).values(claim_id=claim_id, user_id=user.id, saw_answers=True)
    connection.execute(seen.on_conflict_do_update(index_elements=["claim_id", "user_id"], set_={"saw_answers": True}))
    release(connection, user, review_queue.c.claim_id == claim_id)
    log_activity(connection, user.name, "reveal", f"claim #{claim_id}")


def _has_viewed(user: User) -> sa.Exists:
    return sa.exists().where(viewings.c.claim_id == claims.c.id, viewings.c.user_id == user.id).correlate(claims)
