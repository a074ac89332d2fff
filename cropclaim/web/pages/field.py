"""What field agents have to do: photos to take again, and plots to watch."""

from collections import Counter

from fastapi import APIRouter, Request, Response

from cropclaim.web.context import Db, Pages, Reader
from cropclaim.web.pages.downloads import Suffix, download
from cropclaim.web.pages.rendering import render
from schemas.review import Name, Visit
from worker.review.retakes import retakes
from worker.review.watching import view_watch_list

router = APIRouter()


@router.get("/retakes")
def retakes_page(request: Request, db: Db, _: Reader, paging: Pages, submitter: Name = "") -> Response:
    with db.read() as connection:
        every = retakes(connection)
        rows = retakes(connection, submitter) if submitter else every
    return render(
        request,
        "retakes.html",
        rows=rows[paging.offset :][: paging.size],
        total=len(rows),
        agents=Counter(row.submitter for row in every if row.submitter),
        submitter=submitter,
        paging=paging,
    )


@router.get("/retakes.{suffix}")
def retakes_file(db: Db, _: Reader, suffix: Suffix, submitter: Name = "") -> Response:
    with db.read() as connection:
        return download(f"retakes.{suffix}", list(Visit.model_fields), map(dict, retakes(connection, submitter)))


@router.get("/watch")
def watch_page(request: Request, db: Db, user: Reader, paging: Pages) -> Response:
    return render(
        request, "watch.html", rows=view_watch_list(db, user, paging.offset, paging.size).items, paging=paging
    )
