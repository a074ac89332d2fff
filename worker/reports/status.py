"""Where every file went: received = decided + waiting + failed."""

from datetime import datetime, timedelta
from typing import Literal

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.reasons import Reason
from schemas.reports import ExpertLoad, JobStatus, LiveWorker, RoutedCount, Status, WaitingPhoto
from schemas.rows import JobRunRow
from schemas.settings import Settings
from schemas.tables.claims import claims, review_queue
from schemas.tables.governance import job_runs
from schemas.tables.ledger import expert_load, manifest_rows, photos
from worker import clock
from worker.alerts import open_alerts
from worker.calibration.hours import review_load
from worker.db.database import count, count_by, shared_now
from worker.db.photo_queries import FAILED, WAITING
from worker.db.rows import fetch_all
from worker.policy.bundle_roles import SHADOW, bundle_in_role
from worker.policy.current import active_rules
from worker.scoring.queue.heartbeat import live_workers

LOAD_DAYS = 7
# Claims are settled every five seconds, so this long with no job at all means that nothing sends or takes them.
SILENCE = timedelta(minutes=2)
JOBS_STOPPED = "No periodic job has run for minutes. Check that `cropclaim beat` and a maintenance worker are running."


def status(connection: Connection, settings: Settings) -> Status:
    now = clock.now()
    received, waiting, failed = _photo_counts(connection)
    first_waiting = sa.select(*photos.c["key", "received_at"]).where(WAITING).order_by(photos.c.id).limit(1)
    oldest = connection.execute(first_waiting).first()
    queued_since = connection.scalar(sa.select(sa.func.min(review_queue.c.queued_at)))
    workers, jobs = live_workers(connection, settings), job_statuses(connection)
    alerts = [alert.message for alert in open_alerts(connection)]
    expects_jobs = any(worker.takes_messages and worker.started_at < now - SILENCE for worker in workers)
    if expects_jobs and not jobs_are_running(connection):
        alerts.append(JOBS_STOPPED)
    return Status(
        received=received,
        decided=received - waiting - failed,
        waiting=waiting,
        failed=failed,
        oldest_waiting=WaitingPhoto(photo=oldest.key, seconds=_seconds(oldest.received_at, now)) if oldest else None,
        waiting_because=count_by(connection, sa.select(photos.c.error).where(WAITING, photos.c.error.is_not(None))),
        failed_because=count_by(connection, sa.select(photos.c.error).where(FAILED)),
        rows_without_photo=count(connection, sa.select(manifest_rows.c.id).where(manifest_rows.c.photo_id.is_(None))),
        claims=count_by(connection, sa.select(claims.c.status).where(claims.c.reason != Reason.EMPTY)),
        queue=count_by(connection, sa.select(review_queue.c.task)),
        oldest_queued_seconds=_seconds(queued_since, now) if queued_since else None,
        expert_load=_expert_load(connection, now),
        review_load=review_load(connection, active_rules(connection)),
        workers=[LiveWorker(id=one.id, runtime=one.runtime, started_at=one.started_at) for one in workers],
        jobs=jobs,
        model=bundle_in_role(connection),
        shadow_model=bundle_in_role(connection, SHADOW),
        alerts=alerts,
    )


def job_statuses(connection: Connection) -> list[JobStatus]:
    now = shared_now(connection)

    def state(run: JobRunRow) -> Literal["running", "succeeded", "failed"]:
        if run.leased_until and run.leased_until > now:
            return "running"
        return "succeeded" if run.finished_at else "failed"

    return [
        JobStatus(job=run.job, state=state(run), started_at=run.started_at, result=run.result, error=run.error)
        for run in fetch_all(connection, JobRunRow, sa.select(job_runs).order_by(job_runs.c.job))
    ]


def jobs_are_running(connection: Connection) -> bool:
    return bool(
        connection.scalar(sa.select(sa.exists().where(job_runs.c.started_at > shared_now(connection) - SILENCE)))
    )


def _photo_counts(connection: Connection) -> tuple[int, int, int]:
    """The photos received, waiting and failed. From one statement, so that they add up while workers commit."""
    counts = [
        sa.select(sa.func.count()).select_from(photos).where(*where).scalar_subquery()
        for where in ((), (WAITING,), (FAILED,))
    ]
    received, waiting, failed = connection.execute(sa.select(*counts)).one()
    return received, waiting, failed


def _expert_load(connection: Connection, now: datetime) -> ExpertLoad:
    sums = sa.select(expert_load.c.crop, sa.func.sum(expert_load.c.seen), sa.func.sum(expert_load.c.routed))
    recent = sums.where(expert_load.c.period >= now - timedelta(days=LOAD_DAYS)).group_by(expert_load.c.crop)
    crops = {crop: RoutedCount(seen=seen, routed=routed) for crop, seen, routed in connection.execute(recent)}
    seen, routed = sum(crop.seen for crop in crops.values()), sum(crop.routed for crop in crops.values())
    return ExpertLoad(days=LOAD_DAYS, seen=seen, routed=routed, share=routed / seen if seen else None, crops=crops)


def _seconds(since: datetime, now: datetime) -> int:
    return round((now - since).total_seconds())
