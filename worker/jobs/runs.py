"""Runs a periodic job under a lease in the ledger, so that any number of beats and workers run it once a period."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import CropclaimError, Unavailable
from schemas.policy import Policy
from schemas.settings import Settings
from schemas.tables.governance import job_runs
from worker.alerts import end_alert, raise_alert
from worker.db.database import Database, insert, shared_now
from worker.policy.programme import current_policy
from worker.repeating import repeating

log = logging.getLogger(__name__)

Result = dict[str, int]

# A run that failed, or died with its process, is repeated this soon however long its period is.
AFTER_FAILURE_SECONDS = 20
# One beat's messages arrive not quite a period apart, and none of them may be taken for a second beat's.
EARLY_SHARE, MOST_EARLY_SECONDS = 0.2, 5
FORGOTTEN_AFTER = timedelta(days=1)


class Job(NamedTuple):
    # Takes the database, the settings and one tuple of `arguments`.
    function: Callable[..., Result]
    # The period, or how to read it from the policy.
    seconds: float | Callable[[Policy], float]
    arguments: Sequence[tuple[str, ...]] = ((),)
    enabled: bool = True

    @property
    def name(self) -> str:
        return self.function.__name__


class Call(NamedTuple):
    """A job with its arguments, such as the listing of one source."""

    job: Job
    arguments: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return " ".join((self.job.name, *self.arguments))


def is_due(db: Database, call: Call) -> bool:
    """Whether a period has passed since the call's last run. Only reads."""
    with db.read() as connection:
        too_soon = sa.exists().where(job_runs.c.job == call.name, ~_may_start(connection, call, when_due=True))
        return not connection.scalar(sa.select(too_soon))


def run_job(db: Database, settings: Settings, call: Call, when_due: bool) -> Result | None:
    """Runs a job and records its result. Gives None if it is running already or, with `when_due`, ran too lately."""
    lease = timedelta(seconds=settings.lease_seconds)
    if not db.transact(partial(_take_lease, call=call, lease=lease, when_due=when_due)):
        return None
    this_run = job_runs.update().where(job_runs.c.job == call.name)

    def renew_lease() -> None:
        with db.write() as connection:
            connection.execute(this_run.values(leased_until=shared_now(connection) + lease))

    try:
        with repeating(settings.lease_seconds / 4, renew_lease):
            result = call.job.function(db, settings, *call.arguments)
    except Exception as error:
        with suppress(Unavailable), db.write() as connection:
            connection.execute(this_run.values(leased_until=None, result=None, error=_cause(error)))
        raise
    with db.write() as connection:
        finished_at = shared_now(connection)
        connection.execute(this_run.values(leased_until=None, result=result, error=None, finished_at=finished_at))
        end_alert(connection, _alert_subject(call.name))
    return result


def alert_failure(db: Database, call: Call, error: BaseException) -> None:
    """Raises the alert that stays open until the job next succeeds."""
    try:
        with db.write() as connection:
            raise_alert(connection, _alert_subject(call.name), f"The job {call.name} failed: {_cause(error)}")
    except Unavailable as outage:
        log.error("The job %s failed, and no alert can be stored: %s", call.name, outage)


def forget_other_jobs(connection: Connection, scheduled: Sequence[Call]) -> None:
    """Drops the runs and alerts of jobs that have left the settings, such as a source that is no longer watched."""
    unscheduled = job_runs.c.job.not_in([call.name for call in scheduled])
    old = job_runs.delete().where(unscheduled, job_runs.c.started_at < shared_now(connection) - FORGOTTEN_AFTER)
    for name in connection.scalars(old.returning(job_runs.c.job)).all():
        end_alert(connection, _alert_subject(name))


def _take_lease(connection: Connection, call: Call, lease: timedelta, when_due: bool) -> bool:
    now = shared_now(connection)
    started = {"started_at": now, "finished_at": None, "leased_until": now + lease}
    taking = insert(connection, job_runs).values(job=call.name, **started)
    taking = taking.on_conflict_do_update(
        index_elements=["job"], set_=started, where=_may_start(connection, call, when_due)
    )
    return connection.scalar(taking.returning(job_runs.c.job)) is not None


def _may_start(connection: Connection, call: Call, when_due: bool) -> sa.ColumnElement[bool]:
    """The condition on the call's last run under which another may start."""
    now = shared_now(connection)
    has_ended = job_runs.c.leased_until.is_(None) | (job_runs.c.leased_until <= now)
    if not when_due:
        return has_ended
    period = call.job.seconds(current_policy(connection)) if callable(call.job.seconds) else call.job.seconds
    period -= min(EARLY_SHARE * period, MOST_EARLY_SECONDS)
    is_old = job_runs.c.started_at <= now - timedelta(seconds=period)
    failed_a_while_ago = job_runs.c.finished_at.is_(None) & (
        job_runs.c.started_at <= now - timedelta(seconds=AFTER_FAILURE_SECONDS)
    )
    return has_ended & (is_old | failed_a_while_ago)


def _alert_subject(name: str) -> str:
    return f"job:{name}"


def _cause(error: BaseException) -> str:
    """An error in one line. The worker's log has the whole of it."""
    text = str(error) if isinstance(error, CropclaimError) else f"{type(error).__name__}: {error}"
    return text.partition("\n")[0].replace("\0", "")[:500]
