"""The steps of a claim's history that concern its identity and its money."""

from collections.abc import Iterator
from functools import partial

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.amounts import money
from schemas.labels import PaymentDecision, PaymentState, Ruling, StepKind
from schemas.review import Step
from schemas.rows import ClaimRow, LinkRow, PaymentDecisionRow, RulingRow
from schemas.tables.claims import claim_links
from schemas.tables.payments import payment_batches, payment_decisions, payments, returns, rulings
from worker.claims.corrections import changes_of
from worker.claims.relations import LINK_WORDS
from worker.db.rows import fetch_all

DECIDED = {
    PaymentDecision.HOLD: "held its payment",
    PaymentDecision.NOT_PAYABLE: "found it not payable",
    PaymentDecision.RELEASE: "released its payment",
}
RULED = {Ruling.ONE_CLAIM: "are one claim", Ruling.BOTH_STAND: "both stand"}


def account_in_words(claim: ClaimRow) -> str:
    """What a claim is owed, what it was paid, and why not."""
    figures = {
        "owed": claim.entitlement,
        "paid": claim.paid,
        "due": claim.due if claim.payment == PaymentState.DUE else None,
    }
    known = ", ".join(
        f"{name} {money(amount, claim.currency)}"
        for name, amount in figures.items()
        if amount or (amount == 0 and name == "owed")
    )
    if claim.sum_insured is None and claim.payment in (PaymentState.DUE, PaymentState.PAID):
        known = "no sum insured is known, so it has no amount"
    return (
        f"Payment: {claim.payment.replace('_', ' ')}{f' ({known})' if known else ''}. {claim.why_unpaid or ''}".strip()
    )


def links_of(connection: Connection, claim_id: int) -> list[LinkRow]:
    query = sa.select(claim_links).where(claim_links.c.claim_id == claim_id).order_by(claim_links.c.id)
    return fetch_all(connection, LinkRow, query)


def identity_steps(connection: Connection, claim_id: int) -> Iterator[Step]:
    for change in changes_of(connection, [claim_id]):
        field, by = change.field.replace("_", " "), change.author if change.by_hand else f"An import by {change.author}"
        if change.old is None and change.new is None:
            yield Step(at=change.at, text=f"{by} changed its {field}.")
        else:
            yield Step(
                at=change.at, text=f"{by} changed its {field} from {_quoted(change.old)} to {_quoted(change.new)}."
            )
    for link in links_of(connection, claim_id):
        yield Step(at=link.at, text=LINK_WORDS[link.kind].format(link.other_id))
    for ruled in fetch_all(connection, RulingRow, sa.select(rulings).where(rulings.c.claim_id == claim_id)):
        text = f"{ruled.author} ruled that it and claim #{ruled.other_id} {RULED[ruled.ruling]}."
        yield Step(at=ruled.at, text=text + _because(ruled.reason))


def payment_steps(connection: Connection, claim_id: int) -> Iterator[Step]:
    step = partial(Step, kind=StepKind.PAYMENT)
    decided = sa.select(payment_decisions).where(payment_decisions.c.claim_id == claim_id)
    for one in fetch_all(connection, PaymentDecisionRow, decided.order_by(payment_decisions.c.id)):
        yield step(at=one.at, text=f"{one.author} {DECIDED[one.decision]}.{_because(one.reason)}")
    sent = sa.select(payment_batches, *payments.c["reference", "amount", "currency"]).join(payments)
    for row in connection.execute(sent.where(payments.c.claim_id == claim_id)):
        amount = money(row.amount, row.currency)
        yield step(
            at=row.at, text=f"{row.author} sent it for payment in batch {row.id}: {amount}, reference {row.reference}."
        )
    for row in connection.execute(sa.select(returns).join(payments).where(payments.c.claim_id == claim_id)):
        yield step(at=row.at, text=f"{row.author} marked payment {row.reference} as returned.{_because(row.reason)}")


def _quoted(value: str | None) -> str:
    return "nothing" if value is None else f'"{value}"'


def _because(reason: str) -> str:
    return f' Reason: "{reason}"' if reason else ""
