"""Claims, their decisions, and the feed of changes."""

from fastapi import APIRouter
from sqlalchemy import Connection

from cropclaim.web.api.idempotency import Key, idempotently
from cropclaim.web.context import After, Config, Db, Limit, Number, Reader, Reviewer, Supervisor
from schemas.labels import ClaimStatus
from schemas.payments import Correction, Enrolment
from schemas.responses import LodgedAppeal
from schemas.review import Claim, ClaimDetail, Name, NewAppeal, Page
from worker.auth.roles import Right
from worker.claims.corrections import correct_claim
from worker.claims.queries import load_claim
from worker.db.database import Database
from worker.intake.enrolling import enrol_claim
from worker.intake.importing import Sender
from worker.review import appealing, listing
from worker.review.viewing import view_claim

router = APIRouter(prefix="/api", tags=["claims"])


@router.get("/claims")
def list_claims(
    db: Db, _: Reader, q: Name = "", status: ClaimStatus | None = None, after: After = 0, limit: Limit = 100
) -> Page[Claim]:
    """Lists or searches claims. `q` is part of an id, plot, farmer, phone or payee, or a photo's name."""
    with db.read() as connection:
        return listing.list_claims(connection, q, status, after, limit)


@router.post("/claims", status_code=201)
def enrol(db: Db, settings: Config, user: Reviewer, body: Enrolment) -> Claim:
    """Enrols a claim before its photos come. If one has this name and season, the given attributes correct it."""
    return _summary(db, enrol_claim(db, settings, body, Sender(user.name, user.may(Right.SUPERVISE))))


@router.patch("/claims/{claim_id}")
def correct(db: Db, user: Supervisor, claim_id: Number, body: Correction) -> Claim:
    """Changes the given attributes, and keeps their old values as history. Null clears one."""
    db.transact(lambda connection: correct_claim(connection, claim_id, body, user.name))
    return _summary(db, claim_id)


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
        return LodgedAppeal(id=appealing.appeal(connection, user, claim_id, body.reason))

    return idempotently(db, user, key, ("appeal", claim_id, body), LodgedAppeal, lodge)


def _summary(db: Database, claim_id: int) -> Claim:
    with db.read() as connection:
        return listing.claim_summaries(connection, [load_claim(connection, claim_id)])[0]
