"""Pages for whoever runs the programme."""

from collections import Counter

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response

from cropclaim.web.context import After, Config, Db, Inspector, Reader, Reviewer
from cropclaim.web.pages.rendering import download, render
from schemas import limits
from schemas.review import Name, Visit
from schemas.rows import ActivityRow
from schemas.tables.governance import activity
from worker.calibration.overview import tau_overview
from worker.db.rows import fetch_all
from worker.reports.dashboard import series
from worker.reports.status import status
from worker.review import retakes
from worker.review.agreement import agreement
from worker.review.watching import view_watch_list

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
def retakes_page(request: Request, db: Db, _: Reader, submitter: Name = "") -> Response:
    with db.read() as connection:
        rows = retakes.retakes(connection, submitter)
    agents = Counter(row.submitter for row in rows if row.submitter)
    return render(request, "retakes.html", rows=rows[:ROWS], total=len(rows), agents=agents, submitter=submitter)


@router.get("/watch")
def watch_page(request: Request, db: Db, user: Reader, after: After = 0) -> Response:
    return render(request, "watch.html", page=view_watch_list(db, user, after, 50))


@router.get("/retakes.csv")
def retakes_file(db: Db, _: Reader, submitter: Name = "") -> Response:
    with db.read() as connection:
        return download("retakes.csv", list(Visit.model_fields), map(dict, retakes.retakes(connection, submitter)))


@router.get("/activity")
def activity_page(request: Request, db: Db, _: Inspector, after: After = 0) -> Response:
    older = sa.select(activity).where(activity.c.id < after) if after else sa.select(activity)
    with db.read() as connection:
        rows = fetch_all(connection, ActivityRow, older.order_by(activity.c.id.desc()).limit(ROWS))
    return render(request, "activity.html", rows=rows, cursor=rows[-1].id if len(rows) == ROWS else None)
