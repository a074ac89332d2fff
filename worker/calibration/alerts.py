"""What a supervisor must hear about. An alert stays open while its cause lasts, and is sent once."""

import json
import logging
import urllib.request
from collections.abc import Mapping
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import Unavailable
from schemas.settings import Settings
from schemas.tables.claims import review_queue
from schemas.tables.governance import alerts, revocations
from worker import clock
from worker.db.database import Database, Record, count, lock, records
from worker.policy.rules import ActiveRules

log = logging.getLogger(__name__)

CERTIFICATE, BACKLOG = "certificate:", "backlog:"
LAPSE_WARNING, REVOCATION_SHOWN = timedelta(days=5), timedelta(days=14)


def open_alerts(connection: Connection) -> list[Record]:
    return records(connection, sa.select(alerts).where(alerts.c.ended_at.is_(None)).order_by(alerts.c.id))


def sync_alerts(connection: Connection, kind: str, current: Mapping[str, str]) -> None:
    """Makes the open alerts of one kind equal to `current`, which maps subjects to messages."""
    lock(connection, "alerts")
    standing = {alert.subject: alert for alert in open_alerts(connection) if alert.subject.startswith(kind)}
    for subject, alert in standing.items():
        change = {"message": current[subject]} if subject in current else {"ended_at": clock.now()}
        connection.execute(alerts.update().where(alerts.c.id == alert.id).values(change))
    for subject in current.keys() - standing.keys():
        connection.execute(alerts.insert().values(subject=subject, message=current[subject], raised_at=clock.now()))
        log.warning("Alert: %s", current[subject])


def certificate_alerts(connection: Connection, rules: ActiveRules) -> dict[str, str]:
    recent = sa.select(revocations.c.note).where(revocations.c.at >= rules.now - REVOCATION_SHOWN).distinct()
    found = {CERTIFICATE + note: f"{note} Its claims went back to the queue." for note in connection.scalars(recent)}
    version = rules.version
    if version and any(certificate.tau is not None for certificate in version.certificates):
        if rules.lapsed:
            found[CERTIFICATE + "lapsed"] = f"{rules.lapsed} Every claim is reviewed until tau is recalibrated."
        elif version.expires_at - rules.now <= LAPSE_WARNING:
            found[CERTIFICATE + "lapsing"] = f"The certificates lapse on {version.expires_at:%Y-%m-%d}."
    return found


def backlog_alerts(connection: Connection, rules: ActiveRules) -> dict[str, str]:
    policy, queued = rules.policy, count(connection, sa.select(review_queue))
    needed, available = queued * policy.review_minutes / 60, policy.weekly_hours * max(1, policy.review_days) / 7
    message = (
        f"The queue's {queued:,} claims need {needed:,.0f} hours, and {available:,.0f} remain before their deadline."
    )
    return {BACKLOG + "capacity": message} if needed > available else {}


def send_alerts(db: Database, settings: Settings) -> None:
    """An alert that cannot be delivered is tried again at the next run."""
    if not settings.alert_webhook_url:
        return
    with db.read() as connection:
        unsent = [alert for alert in open_alerts(connection) if alert.sent_at is None]
    for alert in unsent:
        body = json.dumps({"id": alert.id, "text": alert.message, "raised_at": alert.raised_at.isoformat()}).encode()
        request = urllib.request.Request(
            settings.alert_webhook_url.get_secret_value(), body, {"Content-Type": "application/json"}
        )
        try:
            urllib.request.urlopen(request, timeout=10).close()
        except OSError as error:
            raise Unavailable(f"The alert webhook failed: {error}") from None
        with db.write() as connection:
            connection.execute(alerts.update().where(alerts.c.id == alert.id).values(sent_at=clock.now()))
