"""Supervisors' decisions about one claim's money: holds, rulings between two claims, and returned transfers."""

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import BadFields, BadInput, Conflict, NotFound
from schemas.labels import PaymentDecision, Ruling
from schemas.payments import NewPaymentDecision, NewRuling
from schemas.tables.claims import claim_links, claims
from schemas.tables.ledger import photos
from schemas.tables.payments import payment_decisions, payments, returns, rulings
from worker import clock
from worker.claims.corrections import check_stands
from worker.claims.queries import SURVIVOR, load_claim, lock_claims, lock_context
from worker.claims.refresh import refresh_claims
from worker.claims.regrouping import merge_claims
from worker.claims.relations import load_relations
from worker.db.activity import log_activity
from worker.db.bulk import insert_each
from worker.db.database import INTAKE_LOCK, lock


def decide_payment(connection: Connection, claim_id: int, decided: NewPaymentDecision, author: str) -> None:
    """Holds a claim, finds it not payable, or lifts either."""
    context = lock_context(connection, claim_id)
    check_stands(context.claim)
    if decided.decision != PaymentDecision.RELEASE and not decided.reason:
        raise BadFields({"reason": "give the reason"})
    earlier = context.payment_decision.decision if context.payment_decision else PaymentDecision.RELEASE
    if decided.decision == earlier == PaymentDecision.RELEASE:
        why_unpaid = context.claim.why_unpaid or ""
        raise Conflict(f"No person has stopped claim #{claim_id}, so there is nothing to release. {why_unpaid}".strip())
    signed = {"claim_id": claim_id, "at": clock.now(), "author": author}
    connection.execute(payment_decisions.insert().values(signed | decided.model_dump()))
    refresh_claims(connection, [claim_id])
    log_activity(connection, author, decided.decision.replace("_", " "), f"claim #{claim_id}")


def rule_on(connection: Connection, claim_id: int, ruled: NewRuling, author: str) -> None:
    """Rules that two claims both stand, or that they are one. Then `claim_id` is the one that lives on."""
    if ruled.other_id == claim_id:
        raise BadInput("A ruling needs two different claims.")
    lock(connection, INTAKE_LOCK)
    lock_claims(connection, touched := {claim_id, ruled.other_id})
    claim, other = load_claim(connection, claim_id), load_claim(connection, ruled.other_id)
    check_stands(claim)
    if ruled.ruling == Ruling.ONE_CLAIM:
        check_stands(other)
        touched |= merge_claims(connection, {other.id: claim.id}, author, keep_names=True)
    else:
        relations = load_relations(connection, [claim], [claim.id])[claim.id]
        if not any(one.other_id == other.id and one.needs_ruling for one in relations):
            raise Conflict(f"Nothing between claims #{claim.id} and #{other.id} awaits a ruling.")
    row = {
        "at": clock.now(),
        "author": author,
        "ruling": ruled.ruling.value,
        "reason": ruled.reason,
        "last_photo_id": connection.scalar(sa.select(sa.func.max(photos.c.id))) or 0,
        "last_link_id": connection.scalar(sa.select(sa.func.max(claim_links.c.id))) or 0,
    }
    both_ways = ((claim.id, other.id), (other.id, claim.id))
    insert_each(connection, rulings, [row | {"claim_id": one, "other_id": two} for one, two in both_ways])
    refresh_claims(connection, touched)
    log_activity(connection, author, "ruling", f"claims #{claim.id} and #{other.id}: {ruled.ruling.replace('_', ' ')}")


def mark_returned(connection: Connection, reference: str, reason: str, author: str) -> int:
    """Notes that a transfer failed, so that its amount is due again. Returns the claim that it is due to."""
    reference = reference.strip().upper()
    lock(connection, INTAKE_LOCK)
    owner = sa.select(SURVIVOR).select_from(payments.join(claims))
    if not (claim_id := connection.scalar(owner.where(payments.c.reference == reference))):
        raise NotFound(f"No payment has the reference {reference!r}. A batch's `reference` column gives it.")
    check_stands(lock_context(connection, claim_id).claim)
    row = {"reference": reference, "at": clock.now(), "author": author, "reason": reason}
    if not insert_each(connection, returns, [row], returning=["reference"], skip_known=True):
        raise Conflict(f"Payment {reference} is already marked as returned.")
    refresh_claims(connection, [claim_id])
    log_activity(connection, author, "returned", reference)
    return int(claim_id)
