"""Where agronomists work: the queue, a claim, and search."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Request, Response
from sqlalchemy import Connection

from cropclaim.web.context import After, Db, Filters, Number, Reader, Reviewer
from cropclaim.web.pages.rendering import go_to, render
from schemas.labels import DAMAGE_CODES, is_healthy
from schemas.review import Name, Note, QueueFilters
from worker import clock
from worker.policy.bundle_roles import bundle_in_role, manifest_of
from worker.review import assessing, queue
from worker.review.listing import list_claims
from worker.review.viewing import view_claim

router = APIRouter()
ROWS = 50
STAGES = ["sowing", "vegetative", "flowering", "maturity"]


@router.get("/")
def queue_page(
    request: Request, db: Db, user: Reader, filters: Filters, after: str | None = None, empty: bool = False
) -> Response:
    with db.read() as connection:
        page, choices = queue.list_queue(connection, filters, after, ROWS), queue.filter_choices(connection)
        last = assessing.last_answer(connection, user)
    values = {"filters": filters, "query": _query(filters, skip=[]), "empty": empty, "today": clock.now().date()}
    return render(request, "queue.html", page=page, choices=choices, last=last, **values)


@router.post("/next")
def next_claim(db: Db, user: Reviewer, filters: Filters) -> Response:
    claim_id = db.transact(lambda connection: queue.take_next(connection, user, filters))
    return go_to(
        f"/claims/{claim_id}?{_query(filters)}".rstrip("?") if claim_id else f"/?empty=1&{_query(filters, skip=[])}"
    )


@router.get("/claims/{claim_id}")
def claim_page(request: Request, db: Db, user: Reader, filters: Filters, claim_id: Number) -> Response:
    claim = view_claim(db, user, claim_id)
    with db.read() as connection:
        values = {"last": assessing.last_answer(connection, user), "words": _vocabulary(connection)}
    queries = {"query": _query(filters), "skip_query": _query(filters, skip=[*filters.skip[-20:], claim_id])}
    return render(
        request,
        "claim.html",
        claim=claim,
        gathering=claim.reason in assessing.GATHERING,
        appealable=assessing.may_be_appealed(claim.status, claim.assessment is not None),
        **values,
        **queries,
    )


@router.post("/claims/{claim_id}/take")
def take(db: Db, user: Reviewer, claim_id: Number) -> Response:
    db.transact(lambda connection: assessing.take_claim(connection, user, claim_id))
    return go_to(f"/claims/{claim_id}")


@router.post("/claims/{claim_id}/appeal")
def appeal(db: Db, user: Reviewer, claim_id: Number, reason: Annotated[Note, Form(min_length=1)]) -> Response:
    db.transact(lambda connection: assessing.appeal(connection, user, claim_id, reason))
    return go_to(f"/claims/{claim_id}")


@router.post("/undo/{assessment_id}")
def undo(db: Db, user: Reviewer, filters: Filters, assessment_id: Number) -> Response:
    claim_id = db.transact(lambda connection: assessing.undo(connection, user, assessment_id))
    return go_to(f"/claims/{claim_id}?{_query(filters)}".rstrip("?"))


@router.get("/search")
def search(request: Request, db: Db, _: Reader, q: Name = "", after: After = 0) -> Response:
    with db.read() as connection:
        return render(request, "search.html", q=q, page=list_claims(connection, q, None, after, ROWS))


def _query(filters: QueueFilters, **changes: list[int]) -> str:
    return urlencode(filters.model_dump(exclude_defaults=True) | changes, doseq=True)


def _vocabulary(connection: Connection) -> dict[str, list[str]]:
    """Suggestions for the form. They are the same for every claim, so they give nothing away."""
    manifest = manifest_of(connection, bundle_in_role(connection) or "")
    labels, described = manifest.known, manifest.language.descriptions.causes if manifest.language else ()
    causes = {*(condition for _, condition in labels.pairs), *described, *DAMAGE_CODES.values()}
    return {
        "crop": manifest.crop_names,
        "cause": sorted(c for c in causes if not is_healthy(c)),
        "stage": labels.stages or STAGES,
    }
