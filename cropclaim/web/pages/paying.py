"""Pages for batches, terms and the season's report."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from cropclaim.web.context import ChangedFields, Db, Inspector, Number, Reader, Supervisor
from cropclaim.web.pages.rendering import download, go_to, render
from schemas.payments import CauseMapping, Given
from schemas.perils import Peril
from schemas.review import Name, Note
from schemas.terms import Terms
from worker.claims.refresh import catch_up
from worker.payments import batches, decisions, terms
from worker.payments.preview import preview_batch
from worker.policy.programme import as_text
from worker.reports.season import report_table, season_report, seasons_known

router = APIRouter()
Suffix = Literal["csv", "xlsx"]


@router.get("/payments")
def payments_page(request: Request, db: Db, user: Inspector, made: int | None = None) -> Response:
    catch_up(db)
    with db.read() as connection:
        preview, earlier = preview_batch(connection, user.name), batches.list_batches(connection)
    return render(request, "payments.html", preview=preview, batches=earlier, perils=list(Peril), made=made)


@router.post("/payments")
def make_batch(db: Db, user: Supervisor) -> Response:
    catch_up(db)
    made = db.transact(lambda connection: batches.make_batch(connection, user.name))
    return go_to(f"/payments?made={made.batch}" if made.batch else "/payments")


@router.get("/payments/{number}.{suffix}")
def batch_file(db: Db, _: Inspector, number: Number, suffix: Suffix) -> Response:
    with db.read() as connection:
        return download(f"payment-batch-{number}.{suffix}", *batches.batch_rows(connection, number))


@router.post("/payments/returned")
def mark_returned(
    db: Db, user: Supervisor, reference: Annotated[Name, Form()], reason: Annotated[Note, Form()] = ""
) -> Response:
    return go_to(
        f"/claims/{db.transact(lambda connection: decisions.mark_returned(connection, reference, reason, user.name))}"
    )


@router.post("/causes")
def map_cause(db: Db, user: Supervisor, cause: Annotated[Given, Form()], peril: Annotated[Peril, Form()]) -> Response:
    db.transact(lambda connection: terms.map_cause(connection, CauseMapping(cause=cause, peril=peril), user.name))
    return go_to("/payments")


@router.get("/terms")
def terms_page(request: Request, db: Db, _: Reader, resettled: int | None = None) -> Response:
    with db.read() as connection:
        overview, seasons = terms.terms_overview(connection), seasons_known(connection)
    shown = {"overview": overview, "seasons": seasons, "resettled": resettled, "perils": list(Peril)}
    return render(request, "terms.html", fields=Terms.model_fields, as_text=as_text, **shown)


@router.post("/terms")
def save_terms(db: Db, user: Supervisor, fields: ChangedFields, season: Annotated[Name, Form()] = "") -> Response:
    changes = {name: text for name, text in fields.items() if name != "season"}
    claims = db.transact(lambda connection: terms.change_terms(connection, season, changes, user.name))
    return go_to(f"/terms?resettled={claims}")


@router.get("/report")
def report_page(request: Request, db: Db, _: Inspector, season: Name = "") -> Response:
    with db.read() as connection:
        rows, seasons = season_report(connection, season), seasons_known(connection)
    return render(request, "report.html", rows=rows, seasons=seasons, season=season)


@router.get("/report.{suffix}")
def report_file(db: Db, _: Inspector, suffix: Suffix, season: Name = "") -> Response:
    with db.read() as connection:
        return download(f"report.{suffix}", *report_table(season_report(connection, season)))
