"""Numbered batches of claims for payment. A claim goes out once: that is the table's primary key."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import NotFound
from schemas.labels import ClaimStatus, Finding
from schemas.tables.access import users
from schemas.tables.claims import assessments, claims, payment_batches, payments
from worker import clock
from worker.claims.queries import lock_claims
from worker.db.activity import log_activity
from worker.db.database import in_values, lock
from worker.db.rows import fetch_all
from worker.policy.programme import current_policy
from worker.reports.rows import CLAIM_FIELDS, Report

FINAL = claims.join(assessments, assessments.c.id == claims.c.assessment_id)


class DueClaim(NamedTuple):
    id: int
    assessment_id: int
    cause: str | None


class Batch(NamedTuple):
    id: int
    at: datetime
    author: str
    claims: int


class ChangedClaim(NamedTuple):
    id: int
    name: str
    batch_id: int


def due(connection: Connection, *conditions: sa.ColumnElement[bool]) -> list[DueClaim]:
    """The claims that are assessed as damaged by a covered peril, and not yet sent."""
    policy = current_policy(connection)
    query = sa.select(*claims.c["id", "assessment_id"], assessments.c.cause).select_from(FINAL).where(*conditions)
    query = query.where(
        claims.c.status == ClaimStatus.ASSESSED, assessments.c.finding == Finding.DAMAGED, ~claims.c.erased
    )
    unsent = query.where(~sa.exists().where(payments.c.claim_id == claims.c.id))
    return [claim for claim in fetch_all(connection, DueClaim, unsent) if policy.covers(claim.cause)]


def make_batch(connection: Connection, author: str) -> int | None:
    lock(connection, "payments")
    ids = [claim.id for claim in due(connection)]
    # Asked again under the claims' locks, in case one was appealed or undone meanwhile.
    lock_claims(connection, ids)
    if not (payable := due(connection, in_values(connection, claims.c.id, ids))):
        return None
    # Not a sequence, which would leave gaps for an auditor to wonder about.
    number: int = (connection.scalar(sa.select(sa.func.max(payment_batches.c.id))) or 0) + 1
    connection.execute(payment_batches.insert().values(id=number, at=clock.now(), author=author))
    rows = [{"claim_id": claim.id, "batch_id": number, "assessment_id": claim.assessment_id} for claim in payable]
    connection.execute(payments.insert(), rows)
    log_activity(connection, author, "payment batch", f"{number}: {len(rows)} claims")
    return number


def list_batches(connection: Connection) -> list[Batch]:
    totals = sa.select(payment_batches, sa.func.count().label("claims")).join(payments).group_by(*payment_batches.c)
    return fetch_all(connection, Batch, totals.order_by(payment_batches.c.id.desc()).limit(500))


def changed_since_sent(connection: Connection) -> list[ChangedClaim]:
    """The claims that were assessed again after they were paid.

    These never go out again by themselves, so a person must settle any difference.
    """
    query = sa.select(*claims.c["id", "name"], payments.c.batch_id).join(payments)
    return fetch_all(
        connection,
        ChangedClaim,
        query.where(claims.c.assessment_id.is_distinct_from(payments.c.assessment_id)).limit(200),
    )


def batch_rows(connection: Connection, number: int) -> Report:
    if not connection.scalar(sa.select(payment_batches.c.id).where(payment_batches.c.id == number)):
        raise NotFound(f"There is no payment batch {number}.")
    query = sa.select(
        payments.c.batch_id.label("batch"),
        claims.c.name.label("claim"),
        payments.c.claim_id,
        *claims.c[CLAIM_FIELDS],
        *assessments.c["crop", "cause", "stage", "extent"],
        assessments.c.at.label("assessed_at"),
        sa.func.coalesce(users.c.name, "fast track").label("assessed_by"),
    ).select_from(
        payments.join(claims).join(assessments, assessments.c.id == payments.c.assessment_id).outerjoin(users)
    )
    result = connection.execute(query.where(payments.c.batch_id == number).order_by(payments.c.claim_id))
    return list(result.keys()), map(dict, result.mappings())
