"""The audit log: who did what."""

from sqlalchemy import Connection

from schemas.tables.governance import activity
from worker import clock


def log_activity(connection: Connection, actor: str, action: str, detail: str = "") -> None:
    connection.execute(activity.insert().values(at=clock.now(), actor=actor, action=action, detail=detail))
