"""The queue as a list: its rows, its counts and the values that it can be filtered by."""

from datetime import date, datetime, time
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import BadInput
from schemas.labels import Task
from schemas.reasons import Reason
from schemas.review import Page, Queued, QueueFilters
from schemas.tables.access import users
from schemas.tables.claims import assessments, claims, review_queue
from worker import clock
from worker.auth.roles import Right, User
from worker.claims.queries import NOT_RETRACTED
from worker.db.database import Query, count, count_by, distinct_values
from worker.db.paging import Paging
from worker.db.photo_queries import LATEST_PICTURE
from worker.db.rows import fetch_all
from worker.review.queue import URGENCY, filtered, open_to, queue

SORTS = {
    "claim": claims.c.search_name,
    "deadline": queue.deadline,
    "region": queue.region,
    "crop": queue.crop,
    "photos": claims.c.photos,
}


class QueueEntry(NamedTuple):
    """A row of the queue, as one person sees it."""

    claim_id: int
    claim: str
    farmer_name: str | None
    task: Task
    reason: Reason
    deadline: date
    region: str
    crop: str
    photo_count: int
    locked_by: str | None
    ready: bool
    is_offered: bool
    picture_id: int | None


def list_queue(connection: Connection, filters: QueueFilters, after: str | None, limit: int) -> Page[Queued]:
    query = _rows(filters).order_by(*URGENCY).limit(limit)
    if after:
        query = query.where(sa.tuple_(*URGENCY) > _position(after))
    rows = connection.execute(query).mappings().all()
    cursor = "{priority}_{deadline}_{rank}_{claim_id}".format_map(rows[-1]) if len(rows) == limit else None
    return Page(items=[Queued.model_validate(row) for row in rows], cursor=cursor)


def queue_entries(connection: Connection, user: User, filters: QueueFilters, paging: Paging) -> list[QueueEntry]:
    chosen = filtered(sa.select(queue.claim_id).select_from(review_queue.join(claims)), filters)
    ids = connection.scalars(paging.of(chosen, SORTS, *URGENCY)).all()
    more = (queue.ready, claims.c.farmer_name, open_to(user).label("is_offered"), LATEST_PICTURE.label("picture_id"))
    rows = fetch_all(connection, QueueEntry, _rows(filters).add_columns(*more).where(queue.claim_id.in_(ids)))
    return sorted(rows, key=lambda row: ids.index(row.claim_id))


def queue_export(connection: Connection, filters: QueueFilters, paging: Paging) -> list[Queued]:
    query = _rows(filters).order_by(*paging.order(SORTS), *URGENCY)
    return [Queued.model_validate(row) for row in connection.execute(query).mappings()]


def count_tasks(connection: Connection, filters: QueueFilters) -> dict[Task, int]:
    """How many claims wait for each kind of work, under the other filters."""
    return count_by(connection, filtered(sa.select(queue.task), filters.model_copy(update={"task": ""})))


def count_offered(connection: Connection, user: User, filters: QueueFilters) -> dict[Task, int]:
    """Of each kind of work, how many claims "next" could give this person now."""
    if not user.may(Right.REVIEW):
        return {}
    is_free = queue.locked_by.is_(None) | (queue.locked_by == user.id) | queue.reserved
    waiting = filtered(sa.select(queue.task), filters).where(queue.ready, is_free | (queue.locked_until <= clock.now()))
    # Asked apart, since a first review is open to anyone, and most of a long queue is of those.
    others = waiting.where(queue.task.in_([task for task in Task if task != Task.REVIEW]), open_to(user))
    return count_by(connection, waiting.where(queue.task == Task.REVIEW)) | count_by(connection, others)


def count_queued(connection: Connection, filters: QueueFilters) -> int:
    return count(connection, filtered(sa.select(queue.claim_id), filters))


def answered_today(connection: Connection, user: User | None = None) -> int:
    """The answers given since midnight, UTC: by one person, or by everyone."""
    midnight = datetime.combine((now := clock.now()).date(), time(), now.tzinfo)
    by_whom = assessments.c.user_id == user.id if user else assessments.c.user_id.is_not(None)
    return count(connection, sa.select(assessments.c.id).where(assessments.c.at >= midnight, by_whom, NOT_RETRACTED))


def claims_held(connection: Connection, user: User) -> dict[int, str]:
    """The names of the claims that this person is reviewing, by number."""
    held = sa.select(claims.c.id, claims.c.name).join(review_queue).where(_is_held_by(user.id))
    return {row.id: row.name for row in connection.execute(held.limit(10))}


def filter_choices(connection: Connection) -> dict[str, list[str]]:
    """The regions, crops and reasons that occur in the queue."""
    return {name: distinct_values(connection, queue[name]) for name in ("region", "crop", "reason")}


def _is_held_by(person: int | sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
    return sa.and_(queue.locked_by == person, queue.locked_until > clock.now(), ~queue.reserved)


def _rows(filters: QueueFilters) -> Query:
    query = sa.select(
        *queue["claim_id", "task", "reason", "priority", "deadline", "rank", "region", "crop"],
        claims.c.name.label("claim"),
        claims.c.photos.label("photo_count"),
        users.c.name.label("locked_by"),
    )
    return filtered(query.select_from(review_queue.join(claims).outerjoin(users, _is_held_by(users.c.id))), filters)


def _position(cursor: str) -> tuple[int, date, float, int]:
    try:
        priority, deadline, rank, claim_id = cursor.split("_")
        return int(priority[:2]), date.fromisoformat(deadline), float(rank), int(claim_id[:18])
    except ValueError:
        raise BadInput("`after` is not a cursor of this list.") from None
