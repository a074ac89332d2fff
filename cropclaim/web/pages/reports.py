"""Figures for whoever runs the programme: the season's report, agreement, and the state of the system."""

from fastapi import APIRouter, Request, Response

from cropclaim.web.context import Config, Db, Inspector, Reader
from cropclaim.web.pages.downloads import Suffix, download
from cropclaim.web.pages.rendering import render
from schemas.review import Name
from worker.reports.dashboard import series
from worker.reports.season import report_table, season_report, seasons_known
from worker.reports.status import status
from worker.review.agreement import agreement

router = APIRouter()


@router.get("/dashboard")
def dashboard(request: Request, db: Db, settings: Config, _: Reader) -> Response:
    with db.read() as connection:
        return render(request, "dashboard.html", now=status(connection, settings), series=series(connection))


@router.get("/agreement")
def agreement_page(request: Request, db: Db, _: Reader) -> Response:
    with db.read() as connection:
        return render(request, "agreement.html", found=agreement(connection))


@router.get("/report")
def report_page(request: Request, db: Db, _: Inspector, season: Name = "") -> Response:
    with db.read() as connection:
        rows, seasons = season_report(connection, season), seasons_known(connection)
    return render(request, "report.html", rows=rows, seasons=seasons, season=season)


@router.get("/report.{suffix}")
def report_file(db: Db, _: Inspector, suffix: Suffix, season: Name = "") -> Response:
    with db.read() as connection:
        return download(f"report.{suffix}", *report_table(season_report(connection, season)))
