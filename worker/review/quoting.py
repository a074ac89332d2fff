"""Tells a reviewer, as they type, whether each cause is covered and what the answer would pay."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection

from schemas.amounts import money
from schemas.labels import PaymentState
from schemas.review import Loss, Quote, QuotedLoss
from worker.auth.roles import User
from worker.claims.queries import load_context
from worker.claims.settlement import MoneyFacts, Settlement, lacks_extent, settle
from worker.review.blinding import withheld_from


def quote(connection: Connection, user: User, claim_id: int, losses: Sequence[Loss]) -> Quote:
    facts = load_context(connection, claim_id).money_facts(True, losses)
    facts = replace(facts, held_because=None, not_payable_because=None, conflicts=())
    if withheld_from(connection, user, claim_id).answers:
        # What was paid would give the earlier finding away.
        facts = replace(facts, transfers=())
    account = settle(facts)
    quoted = [
        QuotedLoss(cause=loss.cause, peril=loss.peril, covered=facts.terms.covers(loss.cause, loss.peril))
        for loss in facts.losses
    ]
    return Quote(
        losses=quoted, entitlement=account.entitlement, due=account.due, words=_in_words(facts, account, quoted)
    )


def _in_words(facts: MoneyFacts, account: Settlement, quoted: Sequence[QuotedLoss]) -> str:
    if any(loss.peril is None for loss in quoted):
        return "The payment would wait until a supervisor says which peril this is."
    if lacks_extent(facts):
        return "Give the extent to see the amount."
    if account.state == PaymentState.NOTHING_DUE:
        return f"It would pay nothing. {account.why_unpaid}"
    if account.entitlement is None or account.due is None:
        share = "" if account.share_due is None else f" {account.share_due.normalize():f}% of"
        return account.why_unpaid or f"It would pay{share or ' from'} the sum insured, which is not known."
    earned = f"{money(account.entitlement, facts.currency)} of the {money(facts.sum_insured, facts.currency)} insured"
    if not account.paid:
        return f"It would pay {earned}."
    if account.due < 0:
        return f"It would earn {earned}, which is {money(-account.due, facts.currency)} less than was paid."
    return f"It would earn {earned}. After what was paid, {money(account.due, facts.currency)} would be due."
