"""Pages for whoever runs the programme."""

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response

from cropclaim.web.context import After, Config, Db, Inspector, Number, Reader, Reviewer, Supervisor
from cropclaim.web.pages.rendering import csv_download, go_to, render
from schemas import limits
from schemas.rows import ActivityRow
from schemas.tables.governance import activity
from worker.calibration.overview import tau_overview
from worker.db.rows import fetch_all
from worker.payments import batches
from worker.policy.programme import current_policy
from worker.reports.dashboard import series
from worker.reports.status import status
from worker.review import retakes
from worker.review.agreement import agreement

router = APIRouter()
ROWS = 200


@router.get("/dashboard")
def dashboard(request: Request, db: Db, settings: Config, _: Reader) -> Response:
    with db.read() as connection:
        return render(
            request,
            "dashboard.html",
            now=status(connection, settings),
            series=series(connection),
            tau=tau_overview(connection),
        )


@router.get("/agreement")
def agreement_page(request: Request, db: Db, _: Reader) -> Response:
    with db.read() as connection:
        return render(request, "agreement.html", found=agreement(connection))


@router.get("/upload")
def upload_page(request: Request, _: Reviewer) -> Response:
    return render(request, "upload.html", limits=limits)


@router.get("/retakes")
def retakes_page(request: Request, db: Db, _: Reader) -> Response:
    with db.read() as connection:
        rows = retakes.retakes(connection)
    return render(request, "retakes.html", rows=rows[:ROWS], total=len(rows))


@router.get("/retakes.csv")
def retakes_file(db: Db, _: Reader) -> Response:
    with db.read() as connection:
        return csv_download("retakes.csv", retakes.COLUMNS, retakes.retakes(connection))


@router.get("/payments")
def payments_page(request: Request, db: Db, _: Inspector) -> Response:
    with db.read() as connection:
        found = {"batches": batches.list_batches(connection), "changed": batches.changed_since_sent(connection)}
        return render(
            request, "payments.html", due=len(batches.due(connection)), policy=current_policy(connection), **found
        )


@router.post("/payments")
def make_batch(db: Db, user: Supervisor) -> Response:
    db.transact(lambda connection: batches.make_batch(connection, user.name))
    return go_to("/payments")


@router.get("/payments/{number}.csv")
def batch_file(db: Db, _: Inspector, number: Number) -> Response:
    with db.read() as connection:
        return csv_download(f"payment-batch-{number}.csv", *batches.batch_rows(connection, number))


@router.get("/activity")
def activity_page(request: Request, db: Db, _: Inspector, after: After = 0) -> Response:
    older = sa.select(activity).where(activity.c.id < after) if after else sa.select(activity)
    with db.read() as connection:
        rows = fetch_all(connection, ActivityRow, older.order_by(activity.c.id.desc()).limit(ROWS))
    return render(request, "activity.html", rows=rows, cursor=rows[-1].id if len(rows) == ROWS else None)
