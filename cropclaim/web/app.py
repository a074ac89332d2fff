"""Puts the routes together."""

from importlib.metadata import version

from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware

from cropclaim.web import api, pages
from cropclaim.web.assets import FOLDER, Assets, assets_path
from cropclaim.web.context import check_csrf, refuse_unknown_parameters
from cropclaim.web.guard import Guard
from cropclaim.web.problems import explain
from schemas.errors import CropclaimError
from schemas.responses import Problem
from schemas.settings import Settings
from worker.db.database import Database
from worker.review.similar import SimilarPhotos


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
    for router in api.ROUTERS:
        app.include_router(router, dependencies=[Depends(refuse_unknown_parameters)])
    for router in pages.ROUTERS:
        app.include_router(router, include_in_schema=False)
    app.mount(assets_path(), Assets(directory=FOLDER))
    for kind in (CropclaimError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, explain)
    app.add_middleware(GZipMiddleware, compresslevel=4)
    app.add_middleware(Guard, db=db, settings=settings)

    description = app.openapi()
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    description["security"] = [{"token": []}]
    return app
