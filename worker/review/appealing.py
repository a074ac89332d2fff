"""Takes a farmer's appeal against a result."""

from sqlalchemy import Connection

from schemas.errors import Conflict
from schemas.labels import ClaimStatus
from schemas.rows import ClaimRow
from schemas.tables.claims import appeals, notes
from worker import clock
from worker.auth.roles import Right, User
from worker.claims.queries import lock_context
from worker.claims.refresh import refresh_claims
from worker.db.activity import log_activity


def may_be_appealed(claim: ClaimRow) -> bool:
    has_result = claim.assessment_id is not None or claim.status in (ClaimStatus.NO_DAMAGE_FOUND, ClaimStatus.RETAKE)
    return has_result and not claim.erased


def appeal(connection: Connection, user: User, claim_id: int, reason: str) -> int:
    user.require(Right.REVIEW)
    if not may_be_appealed(lock_context(connection, claim_id).claim):
        raise Conflict("This claim has no result to appeal.")
    lodged = appeals.insert().values(claim_id=claim_id, user_id=user.id, at=clock.now())
    appeal_id: int = connection.execute(lodged.returning(appeals.c.id)).scalar_one()
    connection.execute(notes.insert().values(claim_id=claim_id, appeal_id=appeal_id, text=reason))
    refresh_claims(connection, [claim_id])
    log_activity(connection, user.name, "appeal", f"claim #{claim_id}")
    return appeal_id
