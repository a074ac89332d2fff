"""Claims, their decisions, and the feed of changes."""

from fastapi import APIRouter
from sqlalchemy import Connection

from cropclaim.web.api.idempotency import Key, idempotently
from cropclaim.web.context import After, Db, Limit, Number, Reader, Reviewer
from schemas.labels import ClaimStatus
from schemas.responses import LodgedAppeal
from schemas.review import Claim, ClaimDetail, Name, NewAppeal, Page
from worker.review import assessing, listing
from worker.review.viewing import view_claim

router = APIRouter(prefix="/api", tags=["claims"])


@router.get("/claims")
def list_claims(
    db: Db, _: Reader, q: Name = "", status: ClaimStatus | None = None, after: After = 0, limit: Limit = 100
) -> Page[Claim]:
    """Lists or searches claims. `q` is the start of a claim's id, or a whole plot, farmer or file name."""
    with db.read() as connection:
        return listing.list_claims(connection, q, status, after, limit)


@router.get("/claims/{claim_id}")
def get_claim(db: Db, user: Reader, claim_id: Number) -> ClaimDetail:
    """The claim, its photos and their decisions. Whoever reads those can no longer audit the claim blind."""
    return view_claim(db, user, claim_id)


@router.get("/changes")
def list_changes(db: Db, _: Reader, after: After = 0, limit: Limit = 100) -> Page[Claim]:
    """Each claim that changed since `after`, as it stands now. Keep the cursor and ask again; none is ever skipped."""
    return listing.changes(db, after, limit)


@router.post("/claims/{claim_id}/appeals", status_code=201)
def appeal(db: Db, user: Reviewer, claim_id: Number, body: NewAppeal, key: Key = None) -> LodgedAppeal:
    """Sends a settled claim to a different person."""

    def lodge(connection: Connection) -> LodgedAppeal:
        return LodgedAppeal(id=assessing.appeal(connection, user, claim_id, body.reason))

    return idempotently(db, user, key, ("appeal", claim_id, body), LodgedAppeal, lodge)
