"""What the model may clear and on what evidence, what another recall floor would cost, and the model on trial."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response

from cropclaim.web.context import Config, Db, Reader, Supervisor
from cropclaim.web.pages.notices import go_to
from cropclaim.web.pages.rendering import render
from cropclaim.web.pages.words import share
from cropclaim.wording import several
from schemas.errors import BadFields, BadInput
from schemas.reports import TauOverview
from schemas.review import Name
from worker.admin.candidates import candidate, promote_candidate
from worker.calibration import versions
from worker.calibration.history import TauHistory, tau_history
from worker.calibration.overview import plan_from_audits, tau_overview
from worker.calibration.rule import least_trials
from worker.policy.bundle_roles import bundle_in_role
from worker.policy.current import active_rules
from worker.policy.programme import current_policy

router = APIRouter()


@router.get("/tau")
def tau_page(request: Request, db: Db, _: Reader) -> Response:
    with db.read() as connection:
        tau, history = tau_overview(connection), tau_history(connection, active_rules(connection))
    needed, certified = least_trials(tau.recall_floor, 1 - tau.confidence), {one.group: one for one in tau.groups}
    groups = [(name, history.audits.get(name), certified.get(name)) for name in sorted({*history.audits, *certified})]
    headline = _headline(tau, history, needed)
    return render(request, "tau.html", tau=tau, history=history, groups=groups, needed=needed, headline=headline)


@router.get("/tau/cost")
def cost_page(
    request: Request, db: Db, _: Reader, claims_a_week: Annotated[float | None, Query(ge=0, le=1e9)] = None
) -> Response:
    with db.read() as connection:
        return render(
            request, "tau_cost.html", plan=plan_from_audits(connection, current_policy(connection), claims_a_week)
        )


@router.post("/tau/recalibrate")
def recalibrate(request: Request, db: Db, user: Supervisor) -> Response:
    certified = sum(one.tau is not None for one in versions.recalibrate(db, user.name).certificates)
    return go_to(request, "/tau", f"Tau is recalibrated, with a certificate for {several(certified, 'group')}.")


@router.post("/tau/set")
def set_tau(
    request: Request, db: Db, user: Supervisor, value: Annotated[float, Form()], reason: Annotated[Name, Form()] = ""
) -> Response:
    try:
        versions.set_ceiling(db, value, user.name, reason)
    except BadInput as error:
        raise BadFields({"value": str(error).removesuffix(".")}) from None
    return go_to(request, "/tau", f"Tau is now at most {value:g}.")


@router.post("/tau/rollback")
def roll_back(request: Request, db: Db, user: Supervisor) -> Response:
    versions.roll_back(db, user.name)
    return go_to(request, "/tau", "The last limit on tau is taken back.")


@router.get("/model")
def model_page(request: Request, db: Db, _: Reader) -> Response:
    with db.read() as connection:
        return render(request, "model.html", candidate=candidate(connection), active=bundle_in_role(connection))


@router.post("/model/promote")
def promote(request: Request, db: Db, settings: Config, user: Supervisor, bundle: Annotated[Name, Form()]) -> Response:
    promote_candidate(db, settings, bundle, user.name)
    return go_to(request, "/model", "The new model is now in use, and is scoring the unsettled claims again.")


def _headline(tau: TauOverview, history: TauHistory, needed: int) -> str:
    """One sentence: what is being cleared, how many, how surely, and what is awaited."""
    waiting = sum(counts.waiting for counts in history.audits.values())
    awaited = (
        f"{several(waiting, 'audit')} {'awaits' if waiting == 1 else 'await'} an answer"
        if waiting
        else "no audit is waiting"
    )
    if tau.certified:
        crops = dict.fromkeys(
            group.group.partition(",")[0].replace("_", " ") for group in tau.groups if group.tau is not None
        )
        return (
            f"Healthy-looking {' and '.join(crops)} claims are cleared without a review, {history.cleared:,} so far, "
            f"with {share(tau.confidence)} confidence that at least {share(tau.recall_floor)} of the damaged ones "
            f"still reach a person, and {awaited}."
        )
    short = needed - max((counts.damaged for counts in history.audits.values()), default=0)
    missing = f"a certificate needs damage found in {several(short, 'more blind audit')}"
    why = missing if short > 0 else "no certificate is in force"
    return f"Nothing is being cleared, so a person reviews every claim: {why}, and {awaited}."
