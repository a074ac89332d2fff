"""Numbered batches of payments. A batch is frozen when it is made."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any, NamedTuple

import sqlalchemy as sa
from more_itertools import chunked
from pydantic_core import to_jsonable_python
from sqlalchemy import Connection

from schemas import limits
from schemas.errors import NotFound
from schemas.labels import PaymentState
from schemas.payments import NewBatch, Payment, Total
from schemas.rows import AssessmentRow, ClaimRow
from schemas.tables.access import users
from schemas.tables.claims import claims
from schemas.tables.payments import payees, payment_batches, payments, returns
from worker import clock
from worker.claims.derived import settlement_of
from worker.claims.queries import load_claims, load_contexts, lock_claims
from worker.claims.refresh import CLAIMS_A_TRANSACTION, refresh_claims
from worker.db.activity import log_activity
from worker.db.bulk import insert_each
from worker.db.database import in_values, lock
from worker.db.paging import Paging
from worker.db.rows import fetch_all
from worker.payments.preview import totals_of, waits_for_another_supervisor
from worker.policy.current import active_rules
from worker.reports.rows import Report, losses_in_words


class Batch(NamedTuple):
    id: int
    at: datetime
    author: str
    claims: int
    returned: int


def make_batch(connection: Connection, author: str, seen_at: datetime | None = None) -> NewBatch:
    """Puts the claims that are due in a new batch. Past `CLAIMS_A_BATCH`, the rest stay due for the next.

    So do those that may have changed since `seen_at`, when the author looked at the list.
    """
    lock(connection, "payments")
    is_due = (claims.c.payment == PaymentState.DUE, ~claims.c.erased, ~waits_for_another_supervisor(connection, author))
    was_seen = sa.func.coalesce(claims.c.refreshed_at, claims.c.created_at) <= seen_at if seen_at else sa.true()
    chosen = sa.select(claims.c.id).where(*is_due, was_seen).order_by(claims.c.id)
    ids = list(connection.scalars(chosen.limit(limits.CLAIMS_A_BATCH)))
    lock_claims(connection, ids)
    # Not a sequence, which would leave gaps for an auditor to wonder about.
    number = last_batch(connection) + 1
    amounts: list[tuple[str | None, Decimal | None]] = []
    for some in chunked(ids, CLAIMS_A_TRANSACTION):
        # Worked out again under the claims' locks, in case one was appealed, held or flagged meanwhile.
        refresh_claims(connection, some)
        still_due = sa.select(claims.c.id).where(in_values(connection, claims.c.id, some), *is_due)
        if not (due := load_claims(connection, connection.scalars(still_due).all())):
            continue
        if not amounts:
            connection.execute(payment_batches.insert().values(id=number, at=clock.now(), author=author))
        _pay(connection, number, due)
        amounts += [(claim.currency, claim.due) for claim in due]
    if not amounts:
        return NewBatch(batch=None)
    log_activity(connection, author, "payment batch", f"{number}: {len(amounts)} claims")
    return NewBatch(batch=number, totals=totals_of(amounts))


def last_batch(connection: Connection) -> int:
    return connection.scalar(sa.select(sa.func.max(payment_batches.c.id))) or 0


def list_batches(connection: Connection, *conditions: sa.ColumnElement[bool]) -> list[Batch]:
    counts = (sa.func.count().label("claims"), sa.func.count(returns.c.reference).label("returned"))
    query = sa.select(payment_batches, *counts).select_from(payment_batches.join(payments).outerjoin(returns))
    return fetch_all(
        connection,
        Batch,
        query.where(*conditions).group_by(*payment_batches.c).order_by(payment_batches.c.id.desc()).limit(500),
    )


def batch_payments(connection: Connection, number: int, paging: Paging | None = None) -> Iterator[Payment]:
    if not 1 <= number <= last_batch(connection):
        raise NotFound(f"There is no payment batch {number}.")
    own = payments.c["reference", "claim_id", "amount", "currency", "details"]
    query = sa.select(*own, payees.c.details.label("personal")).outerjoin(payees).where(payments.c.batch_id == number)
    query = paging.of(query, {}, payments.c.claim_id) if paging else query.order_by(payments.c.claim_id)
    rows = connection.execute(query.execution_options(yield_per=2000)).mappings()
    return (Payment(batch=number, **row, **row["details"], **row["personal"] or {}) for row in rows)


def batch_totals(connection: Connection, number: int) -> list[Total]:
    amounts = sa.select(payments.c.currency, payments.c.amount).where(payments.c.batch_id == number)
    return totals_of((currency, amount) for currency, amount in connection.execute(amounts))


def returned_in(connection: Connection, number: int) -> dict[str, str]:
    """The reason that each returned transfer of a batch was given, by its reference."""
    returned = sa.select(returns.c.reference, returns.c.reason).join(payments).where(payments.c.batch_id == number)
    return {row.reference: row.reason for row in connection.execute(returned)}


def batch_rows(connection: Connection, number: int) -> Report:
    return list(Payment.model_fields), map(dict, batch_payments(connection, number))


def _pay(connection: Connection, number: int, due: list[ClaimRow]) -> None:
    names = {user.id: user.name for user in connection.execute(sa.select(users.c.id, users.c.name))}
    rows, people = [], []
    for context in load_contexts(connection, due, active_rules(connection)):
        claim = context.claim
        assessment = next(one for one in context.assessments if one.id == claim.assessment_id)
        key = {"reference": f"B{number:05}-C{claim.id:07}"}
        rows.append(
            key
            | {"batch_id": number, "claim_id": claim.id, "assessment_id": assessment.id}
            | {"amount": claim.due, "currency": claim.currency}
            | {"share": settlement_of(context, claim.status, assessment.id).share_due}
            | {"details": _details(claim, assessment, names.get(assessment.user_id, "fast track"))}
        )
        personal = {name: getattr(claim, name) for name in ("plot", "farmer", "farmer_name", "submitter")}
        people.append(key | {"details": personal | {"claim": claim.name, "payee": claim.payee or claim.farmer}})
    insert_each(connection, payments, rows)
    insert_each(connection, payees, people)
    refresh_claims(connection, [claim.id for claim in due])


def _details(claim: ClaimRow, assessment: AssessmentRow, assessed_by: str) -> Any:
    return to_jsonable_python(
        {name: getattr(claim, name) for name in ("season", "insured_crop", "region", "sum_insured", "flags")}
        | {name: getattr(assessment, name) for name in ("crop", "cause", "stage", "extent")}
        | {"other_causes": losses_in_words(assessment.other_causes) or None, "paid_before": claim.paid}
        | {"assessed_at": assessment.at, "assessed_by": assessed_by}
    )
