"""Hands out claims, most urgent first, under locks that expire."""

from datetime import date, timedelta
from functools import lru_cache

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import BadInput, Conflict, Forbidden
from schemas.labels import ClaimStatus, Task
from schemas.review import Page, Queued, QueueFilters
from schemas.rows import QueueRow
from schemas.tables.access import users
from schemas.tables.claims import assessments, claims, review_queue, viewings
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
UNLOCKED = {"locked_by": None, "locked_until": None, "reserved": False}


def open_to(user: User) -> sa.ColumnElement[bool]:
    """The condition that a queued claim is one that this user may take.

    A task goes to whoever is best placed for it, so there is always somebody. A supervisor may take any late one.
    """
    return _open_to(user, clock.now().date())


@lru_cache(maxsize=256)
def _open_to(user: User, today: date) -> sa.ColumnElement[bool]:
    supervises = sa.true() if user.may(Right.SUPERVISE) else sa.false()
    own = _unfitness(sa.literal(user.id), supervises)
    theirs = _unfitness(colleagues.c.id, colleagues.c.role.in_(roles_with(Right.SUPERVISE)))
    is_better_placed = sa.exists().where(*IS_REVIEWER, theirs < own).correlate(review_queue)
    return sa.case((own == 0, sa.true()), (supervises & (queue.deadline < today), sa.true()), else_=~is_better_placed)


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

    A second look needs another person, an audit one who has not seen the model's answer, and a dispute a supervisor.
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
        (queue.task == Task.ESCALATION, sa.case((supervises, 0), else_=2) + sa.case((answered, 1), else_=0)),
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
    wanted = _filtered(sa.select(queue.claim_id), filters).where(queue.ready, open_to(user)).order_by(*URGENCY).limit(1)
    found = (
        connection.scalar(wanted.where(choice).with_for_update(key_share=True, skip_locked=True)) for choice in choices
    )
    if claim_id := next(filter(None, found), None):
        _hold(connection, user, claim_id, reserve)
    elif not reserve:
        release(connection, user)
    return claim_id


def take(connection: Connection, user: User, claim_id: int) -> None:
    """Locks one claim, or renews its lock."""
    check_may_assess(connection, user, claim_id)
    _hold(connection, user, claim_id, reserve=False)


def check_may_assess(connection: Connection, user: User, claim_id: int) -> None:
    user.require(Right.REVIEW)
    this = queue.claim_id == claim_id
    row = fetch_first(connection, QueueRow, sa.select(review_queue).where(this).with_for_update(key_share=True))
    if not row:
        raise Conflict("This claim is not waiting for review. Someone may just have answered it.")
    if row.task != Task.REVIEW and not connection.scalar(
        sa.select(open_to(user)).select_from(review_queue).where(this)
    ):
        raise Forbidden(
            "This claim is for a supervisor." if row.task == Task.ESCALATION else "This claim needs a different person."
        )
    if (holder := holder_name(connection, row)) and row.locked_by != user.id:
        raise Conflict(f"{holder} is reviewing this claim.")


def holder_name(connection: Connection, row: QueueRow) -> str | None:
    """The name of whoever is reviewing the claim now."""
    holder = row.holder(clock.now())
    return connection.scalar(sa.select(users.c.name).where(users.c.id == holder)) if holder else None


def release(connection: Connection, user: User, *conditions: sa.ColumnElement[bool]) -> None:
    held = sa.select(queue.claim_id).where(queue.locked_by == user.id, *conditions)
    unbusy = held.with_for_update(key_share=True, skip_locked=True)
    connection.execute(review_queue.update().where(queue.claim_id.in_(unbusy)).values(UNLOCKED))


def list_queue(connection: Connection, filters: QueueFilters, after: str | None, limit: int) -> Page[Queued]:
    holding = sa.and_(users.c.id == queue.locked_by, queue.locked_until > clock.now(), ~queue.reserved)
    query = sa.select(
        *queue["claim_id", "task", "reason", "priority", "deadline", "rank", "region", "crop"],
        claims.c.name.label("claim"),
        claims.c.photos.label("photo_count"),
        users.c.name.label("locked_by"),
    ).select_from(review_queue.join(claims).outerjoin(users, holding))
    if after:
        query = query.where(sa.tuple_(*URGENCY) > _position(after))
    rows = connection.execute(_filtered(query, filters).order_by(*URGENCY).limit(limit)).mappings().all()
    cursor = "{priority}_{deadline}_{rank}_{claim_id}".format_map(rows[-1]) if len(rows) == limit else None
    return Page(items=[Queued.model_validate(row) for row in rows], cursor=cursor)


def filter_choices(connection: Connection) -> dict[str, list[str]]:
    """The regions, crops and reasons that occur in the queue.

    Steps through each index from one value to the next, so that a long queue costs no more than a short one.
    """
    choices = {}
    for name in ("region", "crop", "reason"):
        column = queue[name]
        steps = sa.select(sa.func.min(column).label("value")).where(column > "").cte(recursive=True)
        following = sa.select(sa.func.min(column)).where(column > steps.c.value).scalar_subquery()
        steps = steps.union_all(sa.select(following).where(steps.c.value.is_not(None)))
        choices[name] = list(connection.scalars(sa.select(steps).where(steps.c.value.is_not(None)).limit(500)))
    return choices


def _position(cursor: str) -> tuple[int, date, float, int]:
    try:
        priority, deadline, rank, claim_id = cursor.split("_")
        return int(priority[:2]), date.fromisoformat(deadline), float(rank), int(claim_id[:18])
    except ValueError:
        raise BadInput("`after` is not a cursor of this list.") from None


def _filtered(query: Query, filters: QueueFilters) -> Query:
    chosen = [queue[name] == value for name in ("region", "crop", "reason") if (value := getattr(filters, name))]
    if filters.skip:
        chosen.append(queue.claim_id.not_in(filters.skip))
    return query.where(*chosen)


def _hold(connection: Connection, user: User, claim_id: int, reserve: bool) -> None:
    """Locks or reserves a claim. A person holds one, and has at most one more lined up."""
    release(connection, user, queue.claim_id != claim_id, queue.reserved == reserve)
    lock = {"locked_by": user.id, "locked_until": clock.now() + LOCK_LIFE, "reserved": reserve}
    connection.execute(review_queue.update().where(queue.claim_id == claim_id).values(lock))
