"""The queue, and moving from one claim to the next."""

from fastapi import APIRouter, Request, Response

from cropclaim.web.context import Db, Filters, Number, Pages, Reader, Reviewer
from cropclaim.web.pages.downloads import Suffix, download
from cropclaim.web.pages.notices import go_to
from cropclaim.web.pages.rendering import address, render
from cropclaim.web.pages.words import named
from schemas.labels import Task
from schemas.review import Queued, QueueFilters
from worker.review import queue, queue_list, undoing

router = APIRouter()


def with_filters(path: str, filters: QueueFilters, **changes: object) -> str:
    """An address that carries the queue's filters on, so that they hold from claim to claim."""
    return address(path, **filters.model_dump(exclude={"keep"}) | changes)


@router.get("/queue")
def queue_page(
    request: Request, db: Db, user: Reader, filters: Filters, paging: Pages, empty: bool = False
) -> Response:
    shown = filters.model_copy(update={"skip": [], "keep": []})
    with db.read() as connection:
        counts = queue_list.count_tasks(connection, shown)
        return render(
            request,
            "queue.html",
            rows=queue_list.queue_entries(connection, user, shown, paging),
            counts={task: counts.get(task, 0) for task in Task},
            total=sum(number for task, number in counts.items() if filters.task in ("", task)),
            offered=sum(queue_list.count_offered(connection, user, shown).values()),
            answered=queue_list.answered_today(connection),
            choices=queue_list.filter_choices(connection),
            held=queue_list.claims_held(connection, user),
            last=undoing.last_answer(connection, user),
            filters=shown,
            link=lambda path: with_filters(path, shown),
            paging=paging,
            empty=empty,
            skipped=len(filters.skip),
        )


@router.get("/queue.{suffix}")
def queue_file(db: Db, _: Reader, suffix: Suffix, filters: Filters, paging: Pages) -> Response:
    with db.read() as connection:
        rows = queue_list.queue_export(connection, filters, paging)
    in_words = (dict(row) | {"task": named(row.task, "task"), "reason": named(row.reason, "reason")} for row in rows)
    return download(f"queue.{suffix}", list(Queued.model_fields), in_words)


@router.post("/next")
def next_claim(request: Request, db: Db, user: Reviewer, filters: Filters) -> Response:
    if claim_id := db.transact(lambda connection: queue.take_next(connection, user, filters)):
        return go_to(request, with_filters(f"/claims/{claim_id}", filters))
    return go_to(request, with_filters("/queue", filters, empty=1))


@router.post("/undo/{assessment_id}")
def undo(request: Request, db: Db, user: Reviewer, filters: Filters, assessment_id: Number) -> Response:
    claim_id = db.transact(lambda connection: undoing.undo(connection, user, assessment_id))
    return go_to(request, with_filters(f"/claims/{claim_id}", filters))
