"""Puts the routes together, and turns errors into responses."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware

from cropclaim.web.api import claims, intake, operations, payments, photos, review
from cropclaim.web.context import check_csrf
from cropclaim.web.guard import NOT_PAGES, Guard
from cropclaim.web.pages import access, accounts, desk, managing, paying, tau
from cropclaim.web.pages.rendering import render
from schemas import errors
from schemas.responses import Problem
from schemas.settings import Settings
from worker.db.database import Database
from worker.review.similar import SimilarPhotos

STATUSES = {
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Forbidden: 403,
    errors.TooLarge: 413,
    errors.TooOften: 429,
    errors.BadInput: 400,
    errors.CropclaimError: 503,
}


class Assets(StaticFiles):
    def file_response(self, *args: Any, **options: Any) -> Response:
        response = super().file_response(*args, **options)
        # Pages name each file with a hash of its content, so it can be kept.
        response.headers["Cache-Control"] = "private, max-age=604800"
        return response


def create_app(db: Database, settings: Settings) -> FastAPI:
    app = FastAPI(
        title="cropclaim",
        version=version("cropclaim"),
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(check_csrf)],
        responses={"4XX": {"model": Problem}, "5XX": {"model": Problem}},
    )
    app.state.db, app.state.settings, app.state.similar = db, settings, SimilarPhotos(db)
    for routes in (intake, claims, review, photos, payments, operations):
        app.include_router(routes.router)
    for pages in (access, desk, accounts, managing, paying, tau):
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", Assets(directory=Path(__file__).with_name("static")))
    for kind in (errors.CropclaimError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(GZipMiddleware, compresslevel=4)
    app.add_middleware(Guard, db=db, settings=settings)

    description = app.openapi()
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"token": []}]
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        where, what = ".".join(map(str, first["loc"][1:])), first["msg"].removeprefix("Value error, ")
        status, message = 422, f"{where}: {what}." if where else f"{what}."
    else:
        status, message = next(code for kind, code in STATUSES.items() if isinstance(error, kind)), str(error)
    if request.url.path == "/healthz":
        return JSONResponse({"status": "unavailable"}, status)
    if request.url.path.startswith(NOT_PAGES):
        return JSONResponse({"detail": message.encode(errors="replace").decode()}, status)
    return render(request, "error.html", status, message=message)
