"""Health, status, metrics, tau and the candidate bundle."""

import sqlalchemy as sa
from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from cropclaim.web.context import Config, Db, Reader, Supervisor
from cropclaim.web.metrics import Metrics
from schemas.reports import Candidate, Promotion, Status, TauOverview
from schemas.responses import Health
from worker.admin.candidates import candidate, promote_candidate
from worker.calibration.overview import tau_overview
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


@router.get("/api/candidate")
def get_candidate(db: Db, _: Reader) -> Candidate:
    """The bundle on trial, with its recall and hours beside the active bundle's."""
    with db.read() as connection:
        return candidate(connection)


@router.post("/api/candidate/promotion", status_code=201)
def promote(db: Db, settings: Config, user: Supervisor, body: Promotion) -> TauOverview:
    """Makes the candidate active unless it does worse, certifies it, and has it score the unsettled claims."""
    promote_candidate(db, settings, body.bundle, user.name)
    with db.read() as connection:
        return tau_overview(connection)


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(db: Db, settings: Config, _: Reader) -> Response:
    """Gauges for Prometheus. Every figure comes from the database, so any web server gives the same."""
    with db.read() as connection:
        gauges = Metrics(status(connection, settings), active_rules(connection))
    return Response(generate_latest(gauges), media_type=CONTENT_TYPE_LATEST)
