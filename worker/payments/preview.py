"""What the next batch would hold, and which claims need a person first."""

from collections.abc import Iterable
from decimal import Decimal

import sqlalchemy as sa
from more_itertools import map_reduce
from sqlalchemy import Connection

from schemas import limits
from schemas.amounts import total_of
from schemas.labels import PaymentState
from schemas.payments import BatchPreview, ListedAccount, Total
from schemas.rows import AssessmentRow
from schemas.tables.access import users
from schemas.tables.claims import assessments, claims
from worker.auth.roles import Right, roles_with
from worker.db.rows import fetch_all
from worker.policy.current import active_rules

OWN_ASSESSMENT = "The batch's author assessed it, so it waits for another supervisor's batch."
ACCOUNTS = (
    sa.select(claims.c.id.label("claim_id"), claims.c.name.label("claim"), claims.c.payment.label("state"))
    .add_columns(*claims.c["season", "due", "currency", "why_unpaid"])
    .where(~claims.c.erased)
    .order_by(claims.c.id)
)


def preview_batch(connection: Connection, author: str) -> BatchPreview:
    def accounts(*conditions: sa.ColumnElement[bool]) -> list[ListedAccount]:
        return [ListedAccount(**row) for row in connection.execute(ACCOUNTS.where(*conditions)).mappings()]

    is_due, is_own = claims.c.payment == PaymentState.DUE, waits_for_another_supervisor(connection, author)
    due = accounts(is_due, ~is_own)[: limits.CLAIMS_A_BATCH]
    own = [account.model_copy(update={"why_unpaid": OWN_ASSESSMENT}) for account in accounts(is_due, is_own)]
    may_be_short = (claims.c.payment == PaymentState.PAID) & claims.c.why_unpaid.is_not(None)
    return BatchPreview(
        claims=len(due),
        totals=totals_of((account.currency, account.due) for account in due),
        held=accounts(claims.c.payment == PaymentState.HELD) + own + accounts(may_be_short),
        overpaid=accounts(claims.c.payment == PaymentState.OVERPAID),
        unmapped_causes=unmapped_causes(connection),
    )


def waits_for_another_supervisor(connection: Connection, author: str) -> sa.ColumnElement[bool]:
    """Whether `author` assessed a claim, and someone else could pay it. A login counts as the user of its name."""
    is_author = users.c.name == author.removeprefix("cli:").casefold()
    others = sa.exists().where(users.c.role.in_(roles_with(Right.SUPERVISE)), ~users.c.disabled, ~is_author)
    if not connection.scalar(sa.select(others)):
        return sa.false()
    return sa.exists().where(assessments.c.id == claims.c.assessment_id, users.c.id == assessments.c.user_id, is_author)


def totals_of(amounts: Iterable[tuple[str | None, Decimal | None]]) -> list[Total]:
    """Adds up pairs of currency and amount. Currencies are never added to each other."""
    by_currency = map_reduce(amounts, lambda pair: pair[0], lambda pair: pair[1])
    return [
        Total(
            currency=currency,
            claims=len(each),
            amount=total_of(each),
            without_amount=each.count(None),
        )
        for currency, each in sorted(by_currency.items(), key=lambda item: item[0] or "")
    ]


def unmapped_causes(connection: Connection) -> list[str]:
    """The causes that hold claims because they map to no peril."""
    rules = active_rules(connection)
    held = sa.select(assessments).join(claims, claims.c.assessment_id == assessments.c.id)
    found = fetch_all(connection, AssessmentRow, held.where(claims.c.payment == PaymentState.HELD))
    return sorted({loss.cause for one in found for loss in one.losses if not rules.peril_of(loss.cause)})
