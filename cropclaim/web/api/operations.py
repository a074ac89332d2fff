"""Health, status, metrics, tau and payment batches."""

import sqlalchemy as sa
from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from cropclaim.web.api.idempotency import Key, idempotently
from cropclaim.web.context import Config, Db, Inspector, Number, Reader, Supervisor
from cropclaim.web.metrics import Metrics
from schemas.reports import Status, TauOverview
from schemas.responses import Health, NewBatch, Payment
from worker.calibration.overview import tau_overview
from worker.payments import batches
from worker.policy.current import active_rules
from worker.reports.status import status

router = APIRouter(tags=["operations"])


@router.get("/healthz", openapi_extra={"security": []}, responses={503: {"model": Health}})
def health(db: Db) -> Health:
    with db.read() as connection:
        connection.execute(sa.select(1))
    return Health(status="ok")


@router.get("/api/status")
def get_status(db: Db, settings: Config, _: Reader) -> Status:
    """Where every file went, the queue, expert load, workers, periodic jobs and alerts."""
    with db.read() as connection:
        return status(connection, settings)


@router.get("/api/tau")
def get_tau(db: Db, _: Reader) -> TauOverview:
    """The certificates in force, or what is missing for one."""
    with db.read() as connection:
        return tau_overview(connection)


@router.post("/api/payment-batches", status_code=201)
def make_batch(db: Db, user: Supervisor, key: Key = None) -> NewBatch:
    """Puts every claim that is due in a new batch. `batch` is null if none is."""
    return idempotently(
        db,
        user,
        key,
        "payment batch",
        NewBatch,
        lambda connection: NewBatch(batch=batches.make_batch(connection, user.name)),
    )


@router.get("/api/payment-batches/{number}")
def get_batch(db: Db, _: Inspector, number: Number) -> list[Payment]:
    with db.read() as connection:
        return [Payment.model_validate(row) for row in batches.batch_rows(connection, number)[1]]


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(db: Db, settings: Config, _: Reader) -> Response:
    """Gauges for Prometheus. Every figure comes from the database, so any web server gives the same."""
    with db.read() as connection:
        gauges = Metrics(status(connection, settings), active_rules(connection))
    return Response(generate_latest(gauges), media_type=CONTENT_TYPE_LATEST)
