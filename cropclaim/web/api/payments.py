"""Batches, holds, rulings, returned transfers, terms and the season's report."""

from fastapi import APIRouter

from cropclaim.web.api.idempotency import Key, idempotently
from cropclaim.web.context import Db, Inspector, Number, Reader, Reference, Supervisor
from schemas.payments import (
    BatchPreview,
    CauseMapping,
    NewBatch,
    NewPaymentDecision,
    NewReturn,
    NewRuling,
    Payment,
    ReportRow,
    Resettled,
    SeasonTerms,
    TermsOverview,
)
from schemas.review import Account, Name
from worker.claims.queries import load_claim
from worker.claims.refresh import catch_up
from worker.db.database import Database
from worker.payments import batches, decisions, terms
from worker.payments.preview import preview_batch
from worker.reports.season import season_report
from worker.review.listing import account_of

router = APIRouter(prefix="/api", tags=["payments"])


@router.get("/payment-batches/next")
def preview(db: Db, user: Inspector) -> BatchPreview:
    """A dry run: the totals of the batch that the caller would make now, and why each held claim is held."""
    catch_up(db)
    with db.read() as connection:
        return preview_batch(connection, user.name)


@router.post("/payment-batches", status_code=201)
def make_batch(db: Db, user: Supervisor, key: Key = None) -> NewBatch:
    """Puts every claim that is due in a new batch. `batch` is null if none is."""
    catch_up(db)
    return idempotently(
        db, user, key, "payment batch", NewBatch, lambda connection: batches.make_batch(connection, user.name)
    )


@router.get("/payment-batches/{number}")
def get_batch(db: Db, _: Inspector, number: Number) -> list[Payment]:
    with db.read() as connection:
        return list(batches.batch_payments(connection, number))


@router.post("/payments/{reference}/return")
def mark_returned(db: Db, user: Supervisor, reference: Reference, body: NewReturn) -> Account:
    """Marks a transfer as failed, so that it is due again."""
    claim_id = db.transact(lambda connection: decisions.mark_returned(connection, reference, body.reason, user.name))
    return _account(db, claim_id)


@router.post("/claims/{claim_id}/payment-decisions", status_code=201)
def decide(db: Db, user: Supervisor, claim_id: Number, body: NewPaymentDecision) -> Account:
    """Holds a claim, finds it not payable, or releases it from either."""
    db.transact(lambda connection: decisions.decide_payment(connection, claim_id, body, user.name))
    return _account(db, claim_id)


@router.post("/claims/{claim_id}/rulings", status_code=201)
def rule(db: Db, user: Supervisor, claim_id: Number, body: NewRuling) -> Account:
    """Rules that this claim and another both stand, or that they are one. Then this one lives on."""
    db.transact(lambda connection: decisions.rule_on(connection, claim_id, body, user.name))
    return _account(db, claim_id)


@router.get("/terms")
def get_terms(db: Db, _: Reader) -> TermsOverview:
    with db.read() as connection:
        return terms.terms_overview(connection)


@router.put("/terms")
def set_terms(db: Db, user: Supervisor, body: SeasonTerms) -> Resettled:
    """Gives a season new terms, whole. A rule that is left out gets its default."""
    return Resettled(claims=db.transact(lambda connection: terms.set_terms(connection, body, user.name)))


@router.put("/causes")
def map_cause(db: Db, user: Supervisor, body: CauseMapping) -> Resettled:
    """Says which peril a cause falls under, in every season."""
    return Resettled(claims=db.transact(lambda connection: terms.map_cause(connection, body, user.name)))


@router.get("/report")
def get_report(db: Db, _: Inspector, season: Name = "") -> list[ReportRow]:
    """Plots, losses, amounts and days to payment, by season, crop and region."""
    with db.read() as connection:
        return season_report(connection, season)


def _account(db: Database, claim_id: int) -> Account:
    with db.read() as connection:
        return account_of(load_claim(connection, claim_id))
