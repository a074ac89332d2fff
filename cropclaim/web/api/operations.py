"""Health, status, metrics, tau and payment batches."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from cropclaim.web.api.idempotency import Key, idempotently
from cropclaim.web.context import Config, Db, Inspector, Number, Reader, Supervisor
from schemas.labels import ClaimStatus, PhotoState, Task
from worker.calibration.overview import tau_overview
from worker.payments import batches
from worker.policy.current import active_rules
from worker.policy.rules import ActiveRules
from worker.reports.status import status

router = APIRouter(tags=["operations"])


@router.get("/healthz", openapi_extra={"security": []})
def health(db: Db) -> dict[str, str]:
    with db.read() as connection:
        connection.execute(sa.select(1))
    return {"status": "ok"}


@router.get("/api/status")
def get_status(db: Db, settings: Config, _: Reader) -> dict[str, Any]:
    with db.read() as connection:
        return status(connection, settings)


@router.get("/api/tau")
def get_tau(db: Db, _: Reader) -> dict[str, Any]:
    with db.read() as connection:
        return tau_overview(connection)


@router.post("/api/payment-batches", status_code=201, response_model=dict[str, int | None])
def make_batch(db: Db, user: Supervisor, key: Key = None) -> Any:
    """Puts every claim that is due in a new batch. `batch` is null if none is."""
    return idempotently(
        db, user, key, "payment batch", lambda connection: {"batch": batches.make_batch(connection, user.name)}
    )


@router.get("/api/payment-batches/{number}")
def get_batch(db: Db, _: Inspector, number: Number) -> list[dict[str, Any]]:
    with db.read() as connection:
        return list(batches.batch_rows(connection, number)[1])


@router.get("/metrics", response_class=Response)
def metrics(db: Db, settings: Config, _: Reader) -> Response:
    """For Prometheus. Every figure comes from the database, so any web server gives the same."""
    with db.read() as connection:
        gauges = Gauges(status(connection, settings), active_rules(connection))
    return Response(generate_latest(gauges), media_type=CONTENT_TYPE_LATEST)


class Gauges:
    def __init__(self, now: dict[str, Any], rules: ActiveRules) -> None:
        self.now, self.rules = now, rules

    def collect(self) -> Iterator[Metric]:
        now, rules = self.now, self.rules
        labelled = (
            ("photos", "state", PhotoState, now),
            ("claims", "status", ClaimStatus, now["claims"]),
            ("queue", "task", Task, now["queue"]),
        )
        for name, label, values, counted in labelled:
            family = GaugeMetricFamily(f"cropclaim_{name}", f"{name.capitalize()} by {label}", labels=[label])
            for kind in values:
                family.add_metric([kind.value], counted.get(kind, 0))
            yield family
        for name, meaning, value in (
            ("oldest_waiting_seconds", "Age of the oldest waiting photo", (now["oldest_waiting"] or {}).get("seconds")),
            ("oldest_queued_seconds", "Age of the oldest claim in the queue", now["oldest_queued_seconds"]),
            ("expert_load", "Share of the last week's photos routed to the Expert", now["expert_load"]["share"]),
            ("workers", "Workers alive", len(now["workers"])),
            ("alerts", "Open alerts", len(now["alerts"])),
            ("certified_groups", "Groups whose claims may be cleared", len(rules.taus)),
            ("audit_share", "Share of complete claims drawn for audit", rules.audit_share),
        ):
            yield GaugeMetricFamily(f"cropclaim_{name}", meaning, value or 0)
