"""Which bundle decides, and which is on trial."""

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.bundle import Manifest
from schemas.tables.governance import bundle_changes, bundles
from worker import clock
from worker.db.activity import log_activity

ACTIVE, SHADOW = "active", "shadow"
SCHEDULE = "schedule"


def bundle_in_role(connection: Connection, role: str = ACTIVE) -> str | None:
    latest = sa.select(bundle_changes.c.bundle).where(bundle_changes.c.role == role)
    name: str | None = connection.scalar(latest.order_by(bundle_changes.c.id.desc()).limit(1))
    return name


def is_persons_trial(connection: Connection) -> bool:
    """Whether a person, and not the scheduled refit, has a bundle in shadow."""
    latest = sa.select(*bundle_changes.c["bundle", "author"]).where(bundle_changes.c.role == SHADOW)
    change = connection.execute(latest.order_by(bundle_changes.c.id.desc()).limit(1)).first()
    return bool(change and change.bundle and change.author != SCHEDULE)


def give_role(connection: Connection, role: str, name: str | None, author: str, note: str) -> None:
    connection.execute(bundle_changes.insert().values(at=clock.now(), author=author, role=role, bundle=name, note=note))
    log_activity(connection, author, f"{role} bundle", f"{name or 'none'}: {note}")


def manifest_of(connection: Connection, name: str) -> Manifest:
    return Manifest.model_validate(connection.scalar(sa.select(bundles.c.manifest).where(bundles.c.name == name)))
