"""The periodic jobs. Any number of beats may tick: the database lets one process run each job each period."""

import logging
import threading
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import CropclaimError
from schemas.settings import Settings
from schemas.tables.access import credentials, idempotency_keys, sign_in_attempts
from schemas.tables.governance import job_runs
from worker import clock
from worker.admin.erasure import erase_expired
from worker.calibration import alerts
from worker.calibration.drift import drift_alerts
from worker.claims.refresh import refresh_due
from worker.db.database import Database, insert, shared_now
from worker.intake.listing import list_source
from worker.policy.current import active_rules
from worker.policy.programme import current_policy
from worker.policy.rules import DRIFT
from worker.storage.sources import parse_source

log = logging.getLogger(__name__)

# A run that has not finished by then is taken to have died with its process. Every job is safe to run twice.
ABANDONED_AFTER = timedelta(seconds=45)
IDEMPOTENCY_LIFE = timedelta(days=7)


class Job(NamedTuple):
    name: str
    seconds: float
    run: Callable[[], object]


class Schedule:
    def __init__(self, db: Database, settings: Settings, wake: Callable[[], object]) -> None:
        self.db, self.settings, self.wake = db, settings, wake
        self.running: dict[str, threading.Thread] = {}

    def tick(self) -> None:
        """Starts the jobs that are due, in threads, so that a long listing does not hold up scoring."""
        self.running = {name: thread for name, thread in self.running.items() if thread.is_alive()}
        with self.db.write() as connection:
            now = shared_now(connection)
            connection.execute(job_runs.update().where(job_runs.c.job.in_(self.running)).values(started_at=now))
            due = [job for job in self._jobs(connection) if job.name not in self.running and take_turn(connection, job)]
        for job in due:
            self.running[job.name] = threading.Thread(target=self._run, args=(job,), daemon=True)
            self.running[job.name].start()

    def _jobs(self, connection: Connection) -> list[Job]:
        db, settings = self.db, self.settings
        return [
            Job("settle", 5, partial(refresh_due, db)),
            Job("recalibrate", current_policy(connection).recalibrate_seconds, self._recalibrate),
            Job("watch certificates", 60, self._watch_certificates),
            Job("watch drift", 3600, self._watch_drift),
            Job("tidy", 3600, self._tidy),
            *(
                Job(f"list {source}", settings.listing_seconds, partial(self._list, source))
                for source in settings.watch
            ),
            *([Job("sqs", 0, self._poll_sqs)] if settings.sqs_queue_url else []),
        ]

    def _run(self, job: Job) -> None:
        try:
            job.run()
            with self.db.write() as connection:
                connection.execute(
                    job_runs.update().where(job_runs.c.job == job.name).values(finished_at=shared_now(connection))
                )
        except (CropclaimError, OSError) as error:
            log.warning("Job %r failed and will be tried again: %s", job.name, error)
        except Exception:
            log.exception("Job %r failed and will be tried again", job.name)

    def _recalibrate(self) -> None:
        from worker.calibration.versions import recalibrate

        recalibrate(self.db, "schedule")

    def _watch_certificates(self) -> None:
        from worker.calibration.versions import revoke_contradicted

        revoke_contradicted(self.db)
        with self.db.write() as connection:
            rules = active_rules(connection)
            alerts.sync_alerts(connection, alerts.CERTIFICATE, alerts.certificate_alerts(connection, rules))
            alerts.sync_alerts(connection, alerts.BACKLOG, alerts.backlog_alerts(connection, rules))
        alerts.send_alerts(self.db, self.settings)

    def _watch_drift(self) -> None:
        with self.db.read() as connection:
            found = drift_alerts(connection, active_rules(connection))
        with self.db.write() as connection:
            alerts.sync_alerts(connection, DRIFT, found)

    def _tidy(self) -> None:
        now = clock.now()
        with self.db.write() as connection:
            connection.execute(credentials.delete().where(credentials.c.expires_at < now))
            connection.execute(sign_in_attempts.delete().where(sign_in_attempts.c.at < now - timedelta(days=1)))
            connection.execute(idempotency_keys.delete().where(idempotency_keys.c.at < now - IDEMPOTENCY_LIFE))
        erase_expired(self.db, self.settings)

    def _list(self, source: str) -> None:
        if list_source(self.db, self.settings, parse_source(source)).new:
            self.wake()

    def _poll_sqs(self) -> None:
        from worker.intake.sqs import poll_queue

        poll_queue(self.db, self.settings, 120, self.wake)


def take_turn(connection: Connection, job: Job) -> bool:
    now = shared_now(connection)
    due = sa.or_(
        job_runs.c.finished_at <= now - timedelta(seconds=job.seconds),
        sa.and_(job_runs.c.finished_at.is_(None), job_runs.c.started_at <= now - ABANDONED_AFTER),
    )
    turn = insert(connection, job_runs).values(job=job.name, started_at=now)
    turn = turn.on_conflict_do_update(index_elements=["job"], set_={"started_at": now, "finished_at": None}, where=due)
    return connection.scalar(turn.returning(job_runs.c.job)) is not None
