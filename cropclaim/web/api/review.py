"""The queue, locks and assessments."""

import sqlalchemy as sa
from fastapi import APIRouter
from sqlalchemy import Connection

from cropclaim.web.api.idempotency import EarlierKeys, Key, idempotently, supersede
from cropclaim.web.context import After, Db, Filters, Limit, Number, Reader, Reviewer
from schemas.reports import Agreement
from schemas.responses import ClaimLock, NextClaim, PhotosAhead, UndoneAnswer
from schemas.review import Assessment, Losses, Name, NewAssessment, Page, Queued, Quote, Visit, Watched
from schemas.tables.claims import review_queue
from schemas.tables.ledger import photos
from worker.claims.queries import load_claim
from worker.review import assessing, queue, queue_list, undoing
from worker.review.agreement import agreement
from worker.review.quoting import quote
from worker.review.retakes import retakes
from worker.review.watching import view_watch_list

router = APIRouter(prefix="/api", tags=["review"])
PHOTOS_AHEAD = 12


@router.get("/queue")
def list_queue(db: Db, _: Reader, filters: Filters, after: str | None = None, limit: Limit = 100) -> Page[Queued]:
    """Lists the claims that wait for a person, the most urgent first."""
    with db.read() as connection:
        return queue_list.list_queue(connection, filters, after, limit)


@router.post("/queue/next")
def take_next(db: Db, user: Reviewer, filters: Filters) -> NextClaim:
    """Locks the most urgent claim for 15 minutes. Asked again, it gives the same claim until that is answered."""
    return NextClaim(claim_id=db.transact(lambda connection: queue.take_next(connection, user, filters)))


@router.post("/queue/ahead")
def line_up(db: Db, user: Reviewer, filters: Filters) -> PhotosAhead:
    """Lines up the claim after this one, and names its latest photos so that their previews can be loaded ahead."""
    with db.write() as connection:
        claim_id = queue.take_next(connection, user, filters, reserve=True)
        own = sa.select(photos.c.id).where(photos.c.claim_id == claim_id).order_by(photos.c.id.desc())
        return PhotosAhead(photo_ids=sorted(connection.scalars(own.limit(PHOTOS_AHEAD))))


@router.put("/claims/{claim_id}/lock")
def lock(db: Db, user: Reviewer, claim_id: Number) -> ClaimLock:
    """Takes or renews the lock, and says what the claim's evidence is now. A claim in mid-season can be taken too."""
    with db.write() as connection:
        assessing.take_claim(connection, user, claim_id)
        return ClaimLock(evidence=load_claim(connection, claim_id).evidence)


@router.delete("/claims/{claim_id}/lock", status_code=204)
def unlock(db: Db, user: Reviewer, claim_id: Number) -> None:
    with db.write() as connection:
        queue.release(connection, user, review_queue.c.claim_id == claim_id)


@router.post("/claims/{claim_id}/assessments", status_code=201)
def assess(
    db: Db, user: Reviewer, claim_id: Number, body: NewAssessment, key: Key = None, replaces: EarlierKeys = ""
) -> Assessment:
    """Answers a claim. It is refused if the claim's `evidence` has changed since it was read."""

    def store(connection: Connection) -> Assessment:
        for earlier in supersede(connection, user, replaces.replace(",", " ").split()):
            if earlier.get("claim_id") == claim_id:
                undoing.undo(connection, user, earlier["id"], last_only=False)
        return assessing.assess(connection, user, claim_id, body)

    answer = idempotently(db, user, key, ("assess", claim_id, body), Assessment, store)
    assessing.heed_miss(db, answer)
    return answer


@router.post("/claims/{claim_id}/quote")
def get_quote(db: Db, user: Reviewer, claim_id: Number, body: Losses) -> Quote:
    """Whether these causes are covered, and what an answer with them would pay. It stores nothing."""
    with db.read() as connection:
        return quote(connection, user, claim_id, body.losses)


@router.post("/assessments/{assessment_id}/undo")
def undo(db: Db, user: Reviewer, assessment_id: Number) -> UndoneAnswer:
    """Takes back the caller's last answer. It stays in the history."""
    return UndoneAnswer(claim_id=db.transact(lambda connection: undoing.undo(connection, user, assessment_id)))


@router.get("/watch-list")
def watch_list(db: Db, user: Reader, after: After = 0, limit: Limit = 100) -> Page[Watched]:
    """Plots in which the model sees damage during their season. Whoever reads of one can no longer audit it blind."""
    return view_watch_list(db, user, after, limit)


@router.get("/retakes")
def list_retakes(db: Db, _: Reader, submitter: Name = "") -> list[Visit]:
    """The photos that are overdue or must be taken again, by field agent."""
    with db.read() as connection:
        return retakes(connection, submitter)


@router.get("/agreement")
def get_agreement(db: Db, _: Reader) -> Agreement:
    """How often people agree with each other, and with the model."""
    with db.read() as connection:
        return agreement(connection)
