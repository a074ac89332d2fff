"""Hands out claims, most urgent first, under locks that expire."""

from datetime import date, timedelta
from functools import lru_cache

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import Conflict, Forbidden
from schemas.labels import ClaimStatus, Task
from schemas.reasons import Reason
from schemas.review import QueueFilters
from schemas.rows import QueueRow
from schemas.tables.access import users
from schemas.tables.claims import UNLOCKED, assessments, claims, review_queue, viewings
from worker import clock
from worker.auth.roles import Right, User, roles_with
from worker.claims.queries import NOT_RETRACTED
from worker.db.database import Query
from worker.db.rows import fetch_first

LOCK_LIFE = timedelta(minutes=15)
queue = review_queue.c
colleagues = users.alias("colleagues")
IS_REVIEWER = (colleagues.c.role.in_(roles_with(Right.REVIEW)), ~colleagues.c.disabled)
URGENCY = (queue.priority, queue.deadline, queue.rank, queue.claim_id)


def open_to(user: User, on_request: bool = False) -> sa.ColumnElement[bool]:
    """The condition that a queued claim is one that this user may take.

    A task goes to whoever is best placed for it, so there is always somebody. A supervisor may take any late one, but
    one that they have answered themselves only `on_request`.
    """
    return _open_to(user, on_request, clock.now().date())


@lru_cache(maxsize=512)
def _open_to(user: User, on_request: bool, today: date) -> sa.ColumnElement[bool]:
    supervises, person = sa.true() if user.may(Right.SUPERVISE) else sa.false(), sa.literal(user.id)
    own = _unfitness(person, supervises)
    theirs = _unfitness(colleagues.c.id, colleagues.c.role.in_(roles_with(Right.SUPERVISE)))
    is_better_placed = sa.exists().where(*IS_REVIEWER, theirs < own).correlate(review_queue)
    steps_in = supervises & (queue.deadline < today)
    if not on_request:
        steps_in &= ~_has_answered(queue.claim_id, person)
    return sa.case((own == 0, sa.true()), (steps_in, sa.true()), else_=~is_better_placed)


def anyone_is_blind(connection: Connection, claim_id: int) -> bool:
    """Whether any reviewer has neither seen the model's answer to a claim nor answered it."""
    claim, person = sa.literal(claim_id), colleagues.c.id
    return bool(
        connection.scalar(
            sa.select(sa.exists().where(*IS_REVIEWER, ~_has_seen(claim, person), ~_has_answered(claim, person)))
        )
    )


def _unfitness(person: sa.ColumnElement[int], supervises: sa.ColumnElement[bool]) -> sa.ColumnElement[int]:
    """How badly a person is placed for a queued task, from 0.

    A second look needs another person, an audit one who has not seen the model's answer, and an escalation a
    supervisor. Anyone who is no party to a dispute comes before a supervisor who is.
    """
    answered, seen = _has_answered(queue.claim_id, person), _has_seen(queue.claim_id, person)
    # Until someone assesses it, a claim may go to anyone: a farmer must not wait for the sake of an audit.
    assessed = (
        sa.exists()
        .where(claims.c.id == queue.claim_id, claims.c.status == ClaimStatus.ASSESSED)
        .correlate_except(claims)
    )
    return sa.case(
        (queue.task == Task.REVIEW, 0),
        (queue.task == Task.AUDIT, sa.case((assessed & (seen | answered), 1), else_=0)),
        (queue.reason == Reason.DISAGREEMENT, sa.case((answered, 2), else_=0) + sa.case((supervises, 0), else_=1)),
        (queue.task == Task.ESCALATION, sa.case((supervises, 0), else_=2) + sa.case((answered, 1), else_=0)),
        ((queue.task == Task.SECOND_OPINION) & seen.where(viewings.c.saw_answers), 1),
        else_=sa.case((~answered, 0), (supervises, 1), else_=2),
    )


def _has_answered(claim: sa.ColumnElement[int], person: sa.ColumnElement[int]) -> sa.Exists:
    return (
        sa.exists()
        .where(assessments.c.claim_id == claim, assessments.c.user_id == person, NOT_RETRACTED)
        .correlate_except(assessments)
    )


def _has_seen(claim: sa.ColumnElement[int], person: sa.ColumnElement[int]) -> sa.Exists:
    return sa.exists().where(viewings.c.claim_id == claim, viewings.c.user_id == person).correlate_except(viewings)


def take_next(connection: Connection, user: User, filters: QueueFilters, reserve: bool = False) -> int | None:
    """Locks the most urgent claim for `user`. With `reserve`, only lines it up behind the one that they hold."""
    user.require(Right.REVIEW)
    now, mine = clock.now(), queue.locked_by == user.id
    held, free = queue.locked_until > now, sa.or_(queue.locked_by.is_(None), queue.locked_until <= now)
    choices = (
        [mine & held & queue.reserved, free]
        if reserve
        else [mine & held & ~queue.reserved, mine & held, free, queue.reserved]
    )
    offered = filtered(sa.select(queue.claim_id), filters).where(queue.ready, open_to(user))
    wanted = offered.order_by(*URGENCY).limit(1)
    if skipped := set(filters.skip) - set(filters.keep):
        release(connection, user, queue.claim_id.in_(skipped))
    found = (
        connection.scalar(wanted.where(choice).with_for_update(key_share=True, skip_locked=True)) for choice in choices
    )
    if claim_id := next(filter(None, found), None):
        _hold(connection, user, claim_id, reserve)
    return claim_id


def take(connection: Connection, user: User, claim_id: int) -> None:
    """Locks one claim, or renews its lock."""
    check_may_assess(connection, user, claim_id, locked_row(connection, claim_id))
    _hold(connection, user, claim_id, reserve=False)


def locked_row(connection: Connection, claim_id: int) -> QueueRow | None:
    this = sa.select(review_queue).where(queue.claim_id == claim_id)
    return fetch_first(connection, QueueRow, this.with_for_update(key_share=True))


def check_may_assess(connection: Connection, user: User, claim_id: int, row: QueueRow | None) -> None:
    user.require(Right.REVIEW)
    this = queue.claim_id == claim_id
    if not row:
        raise Conflict(_why_not_queued(connection, user, claim_id))
    if row.task != Task.REVIEW and not connection.scalar(
        sa.select(open_to(user, on_request=True)).select_from(review_queue).where(this)
    ):
        needs_supervisor = row.task == Task.ESCALATION and not user.may(Right.SUPERVISE)
        raise Forbidden(
            "This claim is for a supervisor." if needs_supervisor else "This claim needs a different person."
        )
    if (holder := holder_name(connection, row)) and row.locked_by != user.id:
        raise Conflict(f"{holder} is reviewing this claim.")


def _why_not_queued(connection: Connection, user: User, claim_id: int) -> str:
    answered = sa.select(users.c.name).join(assessments).where(assessments.c.claim_id == claim_id, NOT_RETRACTED)
    if name := connection.scalar(answered.order_by(assessments.c.id.desc()).limit(1)):
        who = "You have" if name == user.name else f"{name} has"
        return f"{who} answered this claim, so it is not waiting for review."
    return "This claim is not waiting for review."


def holder_name(connection: Connection, row: QueueRow) -> str | None:
    """The name of whoever is reviewing the claim now."""
    holder = row.holder(clock.now())
    return connection.scalar(sa.select(users.c.name).where(users.c.id == holder)) if holder else None


def release(connection: Connection, user: User, *conditions: sa.ColumnElement[bool]) -> None:
    held = sa.select(queue.claim_id).where(queue.locked_by == user.id, *conditions)
    unbusy = held.with_for_update(key_share=True, skip_locked=True)
    connection.execute(review_queue.update().where(queue.claim_id.in_(unbusy)).values(UNLOCKED))


def filtered(query: Query, filters: QueueFilters) -> Query:
    chosen = [
        queue[name] == value for name in ("region", "crop", "reason", "task") if (value := getattr(filters, name))
    ]
    if filters.late:
        chosen.append(queue.deadline < clock.now().date())
    if passed_over := [*filters.skip, *filters.keep]:
        chosen.append(queue.claim_id.not_in(passed_over))
    return query.where(*chosen)


def _hold(connection: Connection, user: User, claim_id: int, reserve: bool) -> None:
    """Locks or reserves a claim. A person may hold several, one in each tab, and has at most one more lined up."""
    if reserve:
        release(connection, user, queue.claim_id != claim_id, queue.reserved)
    lock = {"locked_by": user.id, "locked_until": clock.now() + LOCK_LIFE, "reserved": reserve}
    connection.execute(review_queue.update().where(queue.claim_id == claim_id).values(lock))
