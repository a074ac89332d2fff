"""The alerts that certificates and the review backlog call for."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.tables.claims import review_queue
from schemas.tables.governance import revocations
from worker.db.database import count
from worker.policy.rules import ActiveRules

CERTIFICATE, BACKLOG = "certificate:", "backlog:"
LAPSE_WARNING, REVOCATION_SHOWN = timedelta(days=5), timedelta(days=14)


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
