"""Where every file went: received = decided + waiting + failed."""

from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.reasons import Reason
from schemas.settings import Settings
from schemas.tables.claims import claims, review_queue
from schemas.tables.governance import alerts
from schemas.tables.ledger import expert_load, manifest_rows, photos
from worker import clock
from worker.db.database import count, count_by
from worker.policy.bundle_roles import SHADOW, bundle_in_role
from worker.scoring.queue.heartbeat import live_workers
from worker.scoring.queue.leases import FAILED, WAITING


def reconciliation(connection: Connection) -> dict[str, int]:
    """From one statement, so that the sum holds while workers commit."""
    counts = [
        sa.select(sa.func.count()).select_from(photos).where(*where).scalar_subquery()
        for where in ((), (WAITING,), (FAILED,))
    ]
    received, waiting, failed = connection.execute(sa.select(*counts)).one()
    return {"received": received, "decided": received - waiting - failed, "waiting": waiting, "failed": failed}


def status(connection: Connection, settings: Settings) -> dict[str, Any]:
    now = clock.now()
    oldest = connection.execute(
        sa.select(*photos.c["key", "received_at"]).where(WAITING).order_by(photos.c.id).limit(1)
    ).first()
    queued_since = connection.scalar(sa.select(sa.func.min(review_queue.c.queued_at)))
    sums = (sa.func.sum(expert_load.c.seen), sa.func.sum(expert_load.c.routed))
    last_week = sa.select(expert_load.c.crop, *sums).where(expert_load.c.period >= now - timedelta(days=7))
    by_crop = {
        crop: {"seen": int(seen), "routed": int(routed)}
        for crop, seen, routed in connection.execute(last_week.group_by(expert_load.c.crop))
    }
    seen, routed = (sum(crop[name] for crop in by_crop.values()) for name in ("seen", "routed"))
    return {
        **reconciliation(connection),
        "oldest_waiting": oldest
        and {"photo": oldest.key, "seconds": round((now - oldest.received_at).total_seconds())},
        "waiting_because": count_by(connection, sa.select(photos.c.error).where(WAITING, photos.c.error.is_not(None))),
        "failed_because": count_by(connection, sa.select(photos.c.error).where(FAILED)),
        "rows_without_photo": count(
            connection, sa.select(manifest_rows.c.id).where(manifest_rows.c.photo_id.is_(None))
        ),
        "claims": count_by(connection, sa.select(claims.c.status).where(claims.c.reason != Reason.EMPTY)),
        "queue": count_by(connection, sa.select(review_queue.c.task)),
        "oldest_queued_seconds": queued_since and round((now - queued_since).total_seconds()),
        "expert_load": {
            "days": 7,
            "seen": seen,
            "routed": routed,
            "share": routed / seen if seen else None,
            "crops": by_crop,
        },
        "workers": [
            {"id": worker.id, "runtime": worker.runtime, "started_at": worker.started_at}
            for worker in live_workers(connection, settings)
        ],
        "model": bundle_in_role(connection),
        "shadow_model": bundle_in_role(connection, SHADOW),
        "alerts": list(connection.scalars(sa.select(alerts.c.message).where(alerts.c.ended_at.is_(None)))),
    }
