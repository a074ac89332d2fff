"""Payments: the list before the batch, holds, changes, and the batches that went out."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response
from pydantic import AwareDatetime

from cropclaim.web.context import Db, Inspector, Number, Pages, Supervisor
from cropclaim.web.pages.downloads import Suffix, download
from cropclaim.web.pages.notices import go_back, go_to
from cropclaim.web.pages.rendering import render
from cropclaim.wording import several
from schemas.payments import CauseMapping, Given
from schemas.perils import Peril
from schemas.review import Name, Note
from schemas.tables.payments import payment_batches
from worker import clock
from worker.claims.refresh import catch_up
from worker.payments import batches, decisions, terms, worklists
from worker.payments.worklists import Worklist

router = APIRouter()


@router.get("/payments")
def payments_page(
    request: Request, db: Db, user: Inspector, paging: Pages, show: Worklist | Literal["batches"] = Worklist.DUE
) -> Response:
    catch_up(db)
    seen_at = clock.now()
    with db.read() as connection:
        is_list = isinstance(show, Worklist)
        return render(
            request,
            "payments/page.html",
            show=show,
            counts=worklists.count_worklists(connection, user.name),
            totals=worklists.due_totals(connection, user.name),
            lines=worklists.account_lines(connection, user.name, Worklist(show), paging) if is_list else [],
            batches=[] if is_list else batches.list_batches(connection),
            last_batch=batches.last_batch(connection),
            perils=list(Peril),
            seen_at=seen_at,
            paging=paging,
        )


@router.post("/payments")
def make_batch(
    request: Request, db: Db, user: Supervisor, seen_at: Annotated[AwareDatetime | None, Form()] = None
) -> Response:
    catch_up(db)
    made = db.transact(lambda connection: batches.make_batch(connection, user.name, seen_at))
    with db.read() as connection:
        left = worklists.count_worklists(connection, user.name)[Worklist.DUE]
    more = (
        f" The next batch has {several(left, 'claim')} that changed after you saw the list, or did not fit."
        if left
        else ""
    )
    if not made.batch:
        return go_to(request, "/payments", f"No batch was made.{more or ' No claim is due.'}")
    return go_to(request, f"/payments/{made.batch}", f"Batch {made.batch} is made. Download it for your bank.{more}")


@router.get("/payments/{number}.{suffix}")
def batch_file(db: Db, _: Inspector, number: Number, suffix: Suffix) -> Response:
    with db.read() as connection:
        return download(f"payment-batch-{number}.{suffix}", *batches.batch_rows(connection, number))


@router.get("/payments/{number}")
def batch_page(request: Request, db: Db, _: Inspector, number: Number, paging: Pages) -> Response:
    with db.read() as connection:
        rows = list(batches.batch_payments(connection, number, paging))
        (batch,) = batches.list_batches(connection, payment_batches.c.id == number)
        totals, returned = batches.batch_totals(connection, number), batches.returned_in(connection, number)
    return render(
        request, "payments/batch.html", batch=batch, rows=rows, totals=totals, returned=returned, paging=paging
    )


@router.post("/payments/returned")
def mark_returned(
    request: Request, db: Db, user: Supervisor, reference: Annotated[Name, Form()], reason: Annotated[Note, Form()] = ""
) -> Response:
    db.transact(lambda connection: decisions.mark_returned(connection, reference, reason, user.name))
    return go_back(request, "/payments", f"Transfer {reference} is marked as returned, and no longer counts as paid.")


@router.post("/causes")
def map_cause(
    request: Request, db: Db, user: Supervisor, cause: Annotated[Given, Form()], peril: Annotated[Peril, Form()]
) -> Response:
    db.transact(lambda connection: terms.map_cause(connection, CauseMapping(cause=cause, peril=peril), user.name))
    return go_back(request, "/payments", f"“{cause}” now counts as {peril}, in every season.")
