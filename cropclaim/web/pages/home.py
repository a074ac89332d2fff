"""The first page: what needs this person today."""

from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response
from sqlalchemy import Connection

from cropclaim.web.context import Db, Reader
from cropclaim.web.pages.rendering import address, render
from schemas.labels import Task
from schemas.review import QueueFilters
from schemas.tables.claims import claims
from worker import clock
from worker.alerts import open_alerts
from worker.auth.roles import Right, User
from worker.auth.users import list_users
from worker.db.database import count
from worker.payments.worklists import Worklist, count_worklists
from worker.policy.bundle_roles import SHADOW, bundle_in_role
from worker.policy.current import active_rules
from worker.review import queue_list
from worker.review.claim_list import ClaimFilters, count_statuses
from worker.review.retakes import count_retakes

router = APIRouter()
TOKEN_WARNING = timedelta(days=14)


class ToDo(NamedTuple):
    number: int
    title: str
    why: str
    link: str
    tone: str


TASKS = {
    Task.ESCALATION: ("Disputes to settle", "Two people disagree, or an agronomist asked for a supervisor."),
    Task.APPEAL: ("Appeals", "A farmer contests the result."),
    Task.AUDIT: ("Blind audits", "Answering them is what lets the model clear healthy claims."),
    Task.SECOND_OPINION: ("Second opinions", "A colleague has answered, and you do not see how."),
}


@router.get("/")
def home(request: Request, db: Db, user: Reader) -> Response:
    with db.read() as connection:
        offered = queue_list.count_offered(connection, user, QueueFilters())
        to_do = [*_reviews(connection, user, offered), *_payments(connection, user), *_upkeep(connection, user)]
        return render(
            request,
            "home.html",
            offered=sum(offered.values()),
            answered=queue_list.answered_today(connection, user),
            held=queue_list.claims_held(connection, user),
            to_do=[one for one in to_do if one.number],
            statuses=count_statuses(connection, user, ClaimFilters()),
            clears=bool(active_rules(connection).taus),
            alerts=[alert.message for alert in open_alerts(connection)] if user.may(Right.INSPECT) else [],
        )


def _reviews(connection: Connection, user: User, offered: dict[Task, int]) -> Iterator[ToDo]:
    late = queue_list.count_queued(connection, QueueFilters(late=True))
    yield ToDo(late, "Past their deadline", "These claims have waited too long for a person.", "/queue?late=1", "bad")
    for task, (title, why) in TASKS.items():
        yield ToDo(offered.get(task, 0), title, why, address("/queue", task=task), task)
    if not user.may(Right.REVIEW):
        return
    reported = queue_list.count_queued(connection, QueueFilters(reason="loss_reported"))
    yield ToDo(reported, "Reported losses", "A farmer waits for the finding.", "/queue?reason=loss_reported", "damaged")
    yield ToDo(count_retakes(connection), "Plots to visit", "A photo is overdue or unusable.", "/retakes", "retake")
    watched = count(connection, sa.select(claims.c.id).where(claims.c.watched))
    yield ToDo(watched, "Plots to watch", "The model sees damage, and no loss is reported.", "/watch", "uncertain")


def _payments(connection: Connection, user: User) -> Iterator[ToDo]:
    if not user.may(Right.INSPECT):
        return
    lists = {
        Worklist.DUE: ("Ready to pay", "They go out in the next batch.", "due"),
        Worklist.HELD: ("Payments held", "Each waits for a supervisor.", "held"),
        Worklist.CHANGED: ("Changed since they were paid", "They are now owed more, or less.", "overpaid"),
    }
    for name, number in count_worklists(connection, user.name).items():
        title, why, tone = lists[name]
        yield ToDo(number, title, why, address("/payments", show=name), tone)


def _upkeep(connection: Connection, user: User) -> Iterator[ToDo]:
    if user.may(Right.SUPERVISE) and bundle_in_role(connection, SHADOW):
        yield ToDo(1, "New model on trial", "See whether it would save hours.", "/model", "audit")
    if user.may(Right.ADMINISTER):
        tokens = (token for person in list_users(connection) for token in person.tokens)
        ending = sum(token.expires_at < clock.now() + TOKEN_WARNING for token in tokens)
        yield ToDo(ending, "API tokens about to expire", "Their programs stop within two weeks.", "/users", "bad")
