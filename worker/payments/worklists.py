"""The lists that a supervisor works through before a batch, each claim with what would let it be paid."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

import sqlalchemy as sa
from more_itertools import map_reduce
from sqlalchemy import Connection

from schemas import limits
from schemas.labels import PaymentState
from schemas.payments import Total
from schemas.review import Loss
from schemas.rows import ClaimChangeRow, ClaimRow
from schemas.tables.claims import claims
from schemas.tables.payments import payments
from worker.claims.context import ClaimContext
from worker.claims.corrections import changes_of
from worker.claims.queries import NOT_RETURNED, load_contexts
from worker.claims.settlement import lacks_extent
from worker.db.database import count, in_values
from worker.db.paging import Paging
from worker.db.rows import fetch_all
from worker.intake.importing import MONEY_FIELDS
from worker.payments.preview import OWN_ASSESSMENT, totals_of, waits_for_another_supervisor
from worker.policy.current import active_rules


class Worklist(StrEnum):
    DUE = "due"
    HELD = "held"
    # Claims that were paid, and are now owed more or less.
    CHANGED = "changed"


class Remedy(StrEnum):
    RELEASE = "release"
    RULE = "rule"
    MAP_CAUSE = "map_cause"
    APPEAL = "appeal"
    CORRECT = "correct"


class LastPayment(NamedTuple):
    claim_id: int
    reference: str
    batch_id: int
    assessment_id: int


class AccountLine(NamedTuple):
    claim: ClaimRow
    losses: Sequence[Loss]
    why_unpaid: str | None
    remedies: list[Remedy]
    unmapped_causes: list[str]
    last_payment: LastPayment | None
    # The losses that the last payment was made for.
    paid_for: Sequence[Loss]
    # The latest change to each field that says who is paid, and how much.
    changes: list[ClaimChangeRow]


def count_worklists(connection: Connection, author: str) -> dict[Worklist, int]:
    return {
        name: count(connection, sa.select(claims.c.id).where(*on)) for name, on in _lists(connection, author).items()
    }


def due_totals(connection: Connection, author: str) -> list[Total]:
    due = sa.select(claims.c.currency, claims.c.due).where(*_lists(connection, author)[Worklist.DUE])
    amounts: Iterator[tuple[str | None, Decimal | None]] = (
        (row.currency, row.due) for row in connection.execute(due.order_by(claims.c.id).limit(limits.CLAIMS_A_BATCH))
    )
    return totals_of(amounts)


def account_lines(connection: Connection, author: str, name: Worklist, paging: Paging) -> list[AccountLine]:
    listed = sa.select(claims).where(*_lists(connection, author)[name])
    rows = fetch_all(connection, ClaimRow, paging.of(listed, {}, claims.c.id))
    ids = [row.id for row in rows]
    sent = sa.select(payments).where(in_values(connection, payments.c.claim_id, ids), NOT_RETURNED)
    last_of = {one.claim_id: one for one in fetch_all(connection, LastPayment, sent.order_by(payments.c.batch_id))}
    changes = map_reduce(
        (change for change in changes_of(connection, ids) if change.field in MONEY_FIELDS),
        lambda change: change.claim_id,
        reducefunc=lambda own: list({change.field: change for change in own}.values()),
    )
    return [
        _line(context, name, last_of.get(context.claim.id), changes.get(context.claim.id, []))
        for context in load_contexts(connection, rows, active_rules(connection))
    ]


def _lists(connection: Connection, author: str) -> dict[Worklist, tuple[sa.ColumnElement[bool], ...]]:
    state, is_own = claims.c.payment, waits_for_another_supervisor(connection, author)
    is_due, was_paid = state == PaymentState.DUE, sa.exists().where(payments.c.claim_id == claims.c.id, NOT_RETURNED)
    may_be_short = (state == PaymentState.PAID) & claims.c.why_unpaid.is_not(None)
    conditions = {
        Worklist.DUE: is_due & ~is_own,
        Worklist.HELD: (state == PaymentState.HELD) | (is_due & is_own) | may_be_short,
        Worklist.CHANGED: (state == PaymentState.OVERPAID) | (is_due & was_paid),
    }
    return {name: (condition, ~claims.c.erased) for name, condition in conditions.items()}


def _line(
    context: ClaimContext, name: Worklist, last: LastPayment | None, changes: list[ClaimChangeRow]
) -> AccountLine:
    claim, losses_of = context.claim, {one.id: one.losses for one in context.assessments}
    losses = losses_of.get(claim.assessment_id or 0, [])
    facts = context.money_facts(True, losses)
    unmapped = [loss.cause for loss in facts.losses if loss.peril is None and loss.extent != 0]
    needed = {
        Remedy.RELEASE: facts.held_because is not None,
        Remedy.RULE: facts.conflicts,
        Remedy.MAP_CAUSE: unmapped,
        Remedy.APPEAL: lacks_extent(facts),
    }
    remedies = [remedy for remedy, is_needed in needed.items() if is_needed]
    is_own = name == Worklist.HELD and claim.payment == PaymentState.DUE
    return AccountLine(
        claim=claim,
        losses=losses,
        why_unpaid=OWN_ASSESSMENT if is_own else claim.why_unpaid,
        remedies=remedies or ([Remedy.CORRECT] if claim.payment == PaymentState.HELD else []),
        unmapped_causes=unmapped,
        last_payment=last,
        paid_for=losses_of.get(last.assessment_id, []) if last else [],
        changes=changes,
    )
