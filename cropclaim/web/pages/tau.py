"""Certificates, the cost of a recall floor, the candidate bundle and the policy."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from sqlalchemy import Connection

from cropclaim.web.context import ChangedFields, Config, Db, Reader, Supervisor
from cropclaim.web.pages.rendering import go_to, render
from schemas.policy import Policy
from schemas.review import Name
from worker.admin.candidates import candidate, promote_candidate
from worker.auth.roles import Right
from worker.calibration import versions
from worker.calibration.overview import plan_from_audits, tau_overview
from worker.policy.bundle_roles import bundle_in_role
from worker.policy.programme import as_text, change_policy, current_policy

router = APIRouter()


@router.get("/tau")
def tau_page(
    request: Request, db: Db, _: Reader, claims_a_week: Annotated[float | None, Query(ge=0, le=1e9)] = None
) -> Response:
    with db.read() as connection:
        plan = plan_from_audits(connection, current_policy(connection), claims_a_week)
        return render(request, "tau.html", tau=tau_overview(connection), plan=plan)


@router.post("/tau/recalibrate")
def recalibrate(db: Db, user: Supervisor) -> Response:
    versions.recalibrate(db, user.name)
    return go_to("/tau")


@router.post("/tau/set")
def set_tau(
    db: Db, user: Supervisor, value: Annotated[float, Form()], reason: Annotated[Name, Form()] = ""
) -> Response:
    versions.set_ceiling(db, value, user.name, reason)
    return go_to("/tau")


@router.post("/tau/rollback")
def roll_back(db: Db, user: Supervisor) -> Response:
    versions.roll_back(db, user.name)
    return go_to("/tau")


@router.get("/model")
def model_page(request: Request, db: Db, _: Reader, promoted: bool = False) -> Response:
    with db.read() as connection:
        return render(
            request, "model.html", candidate=candidate(connection), active=bundle_in_role(connection), promoted=promoted
        )


@router.post("/model/promote")
def promote(db: Db, settings: Config, user: Supervisor, bundle: Annotated[Name, Form()]) -> Response:
    promote_candidate(db, settings, bundle, user.name)
    return go_to("/model?promoted=1")


@router.get("/policy")
def policy_page(request: Request, db: Db, _: Reader, saved: bool = False) -> Response:
    with db.read() as connection:
        return render(
            request, "policy.html", values=as_text(current_policy(connection)), fields=Policy.model_fields, saved=saved
        )


@router.post("/policy")
def save_policy(db: Db, user: Supervisor, changes: ChangedFields) -> Response:
    def change(connection: Connection) -> None:
        if current_policy(connection).retention_days != change_policy(connection, changes, user.name).retention_days:
            user.require(Right.ADMINISTER)

    db.transact(change)
    return go_to("/policy?saved=1")
