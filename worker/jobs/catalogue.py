"""Every periodic job. To add one, write its function and list it in `all_jobs`.

That gives it a Celery task, a beat entry, retries, an alert when it fails, and a thread in the embedded worker.
A job must be safe to run twice. It returns a few figures, which `status` and Celery's result show.
"""

from datetime import timedelta

from schemas.settings import Settings
from schemas.tables.access import credentials, idempotency_keys, sign_in_attempts
from worker import alerts, clock
from worker.admin.candidates import refit_when_due
from worker.admin.erasure import erase_expired
from worker.broker import wake_workers
from worker.calibration.alerts import BACKLOG, CERTIFICATE, backlog_alerts, certificate_alerts
from worker.calibration.drift import drift_alerts
from worker.claims.refresh import refresh_due
from worker.db.database import Database
from worker.intake import listing
from worker.intake.receipts import forget_unclaimed_items
from worker.jobs.runs import Call, Job, Result, forget_other_jobs
from worker.policy.current import active_rules
from worker.policy.rules import DRIFT
from worker.reports.greenness import update_medians
from worker.storage.sources import parse_source

IDEMPOTENCY_LIFE = timedelta(days=7)
SQS_POLL_SECONDS = 10


def all_jobs(settings: Settings) -> list[Job]:
    return [
        Job(settle_claims, 5),
        Job(recalibrate_tau, lambda policy: policy.recalibrate_seconds),
        Job(check_certificates, 60),
        Job(check_drift, 3600),
        Job(refit, 60),
        Job(compare_greenness, 3600),
        Job(purge, 3600),
        Job(list_source, settings.listing_seconds, arguments=[(source,) for source in settings.watch]),
        Job(poll_sqs, 2, enabled=bool(settings.sqs_queue_url)),
        Job(send_alerts, 15, enabled=bool(settings.alert_webhook_url)),
    ]


def scheduled_calls(settings: Settings) -> list[Call]:
    """What runs periodically under these settings."""
    return [Call(job, arguments) for job in all_jobs(settings) if job.enabled for arguments in job.arguments]


def settle_claims(db: Database, settings: Settings) -> Result:
    """Refreshes the claims that time, a new certificate or a new policy may have changed."""
    return {"claims": refresh_due(db)}


def recalibrate_tau(db: Database, settings: Settings) -> Result:
    """Certifies tau on the recent blind audits."""
    # Imported here, like SQS below, so that beat and idle workers do not load SciPy or boto3.
    from worker.calibration.versions import recalibrate

    version = recalibrate(db, "schedule")
    return {"version": version.id, "certified_groups": sum(one.tau is not None for one in version.certificates)}


def check_certificates(db: Database, settings: Settings) -> Result:
    """Revokes what audits contradict, certifies as soon as they are in, and warns of lapses and of a backlog."""
    from worker.calibration.versions import recalibrate_on_new_evidence, revoke_contradicted

    revoked, recalibrated = revoke_contradicted(db), recalibrate_on_new_evidence(db)
    with db.write() as connection:
        rules = active_rules(connection)
        alerts.sync_alerts(connection, CERTIFICATE, certificate_alerts(connection, rules))
        alerts.sync_alerts(connection, BACKLOG, backlog_alerts(connection, rules))
    return {"revoked": len(revoked), "recalibrated": int(recalibrated)}


def check_drift(db: Database, settings: Settings) -> Result:
    """Raises an alert for each crop, region or device whose photos have changed."""
    with db.read() as connection:
        found = drift_alerts(connection, active_rules(connection))
    with db.write() as connection:
        alerts.sync_alerts(connection, DRIFT, found)
    return {"drifting": len(found)}


def refit(db: Database, settings: Settings) -> Result:
    """Fits a candidate bundle on the reviews, once there are enough new ones, and puts it on trial."""
    return {"fitted": int(refit_when_due(db, settings))}


def compare_greenness(db: Database, settings: Settings) -> Result:
    """Brings the median greenness of each crop and region up to date."""
    return {"groups": update_medians(db)}


def purge(db: Database, settings: Settings) -> Result:
    """Deletes expired sessions and keys, and erases the claims that are past `retention_days`."""
    now = clock.now()
    with db.write() as connection:
        connection.execute(credentials.delete().where(credentials.c.expires_at < now))
        connection.execute(sign_in_attempts.delete().where(sign_in_attempts.c.at < now - timedelta(days=1)))
        connection.execute(idempotency_keys.delete().where(idempotency_keys.c.at < now - IDEMPOTENCY_LIFE))
        forget_unclaimed_items(connection)
        forget_other_jobs(connection, scheduled_calls(settings))
    return {"erased_claims": erase_expired(db, settings)}


def list_source(db: Database, settings: Settings, source: str) -> Result:
    """Enters a watched source's new photos in the ledger, which catches whatever events miss."""
    found = listing.list_source(db, settings, parse_source(source))
    if found.new:
        wake_workers(settings)
    return {"photos": found.photos, "new": found.new}


def poll_sqs(db: Database, settings: Settings) -> Result:
    """Takes bucket events from SQS for a few seconds."""
    from worker.intake.sqs import poll_queue

    return {"new": poll_queue(db, settings, SQS_POLL_SECONDS)}


def send_alerts(db: Database, settings: Settings) -> Result:
    """Posts new alerts to the webhook."""
    return {"sent": alerts.post_alerts(db, settings)}
