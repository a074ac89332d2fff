"""What a supervisor must hear about. An alert stays open while its cause lasts, and is sent once."""

import json
import logging
import urllib.request
from collections.abc import Mapping

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import Unavailable
from schemas.rows import AlertRow
from schemas.settings import Settings
from schemas.tables.governance import alerts
from worker import clock
from worker.db.database import Database, lock
from worker.db.rows import fetch_all

log = logging.getLogger(__name__)


def open_alerts(connection: Connection) -> list[AlertRow]:
    return fetch_all(connection, AlertRow, sa.select(alerts).where(alerts.c.ended_at.is_(None)).order_by(alerts.c.id))


def raise_alert(connection: Connection, subject: str, message: str) -> None:
    """Opens an alert, or rewords the one that is open on this subject."""
    lock(connection, "alerts")
    reworded = alerts.update().where(alerts.c.subject == subject, alerts.c.ended_at.is_(None)).values(message=message)
    if not connection.execute(reworded).rowcount:
        connection.execute(alerts.insert().values(subject=subject, message=message, raised_at=clock.now()))
        log.warning("Alert: %s", message)


def end_alert(connection: Connection, subject: str) -> None:
    still_open = alerts.update().where(alerts.c.subject == subject, alerts.c.ended_at.is_(None))
    connection.execute(still_open.values(ended_at=clock.now()))


def sync_alerts(connection: Connection, kind: str, current: Mapping[str, str]) -> None:
    """Makes the open alerts whose subjects start with `kind` equal to `current`, which maps subjects to messages."""
    lock(connection, "alerts")
    for alert in open_alerts(connection):
        if alert.subject.startswith(kind) and alert.subject not in current:
            end_alert(connection, alert.subject)
    for subject, message in current.items():
        raise_alert(connection, subject, message)


def post_alerts(db: Database, settings: Settings) -> int:
    """Posts the unsent alerts to the webhook, and counts them. One that cannot be delivered stays unsent."""
    if not settings.alert_webhook_url:
        return 0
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
    return len(unsent)
