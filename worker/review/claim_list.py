"""The desk's list of claims: each with its finding, whether that is covered, and its payment."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa
from more_itertools import chunked
from pydantic import BaseModel
from sqlalchemy import Connection

from schemas.labels import ClaimStatus, Finding, PaymentState
from schemas.reasons import Reason
from schemas.review import Loss, Name
from schemas.tables.claims import assessments, claims
from schemas.tables.ledger import photos
from worker.auth.roles import User
from worker.claims.search import matching, matching_whole
from worker.db.database import Query, count_by, distinct_values, in_values
from worker.db.paging import Paging
from worker.db.photo_queries import FAILED, LATEST_PICTURE, WAITING
from worker.db.rows import fetch_all, select_row
from worker.policy.current import active_rules
from worker.policy.rules import ActiveRules
from worker.review.blinding import answers_are_withheld

SORTS = {
    "claim": claims.c.search_name,
    "farmer": sa.func.lower(sa.func.coalesce(claims.c.farmer_name, claims.c.farmer)),
    "season": claims.c.season,
    "status": claims.c.status,
    "photos": claims.c.photos,
}
FILTERED_BY = {"season": claims.c.season, "region": claims.c.region, "crop": claims.c.insured_crop}
WITH_FINDING = claims.outerjoin(assessments, assessments.c.id == claims.c.assessment_id)
Cover = Literal["covered", "partly covered", "not covered", "peril unknown"]


class ClaimFilters(BaseModel):
    q: Name = ""
    status: ClaimStatus | Literal[""] = ""
    season: Name = ""
    region: Name = ""
    crop: Name = ""
    finding: Finding | Literal[""] = ""
    payment: PaymentState | Literal[""] = ""
    photos: Literal["", "waiting", "failed"] = ""


class StoredClaim(NamedTuple):
    id: int
    name: str
    season: str | None
    terms_id: int | None
    plot: str | None
    farmer: str | None
    farmer_name: str | None
    insured_crop: str | None
    region: str | None
    status: ClaimStatus
    reason: Reason
    photos: int
    finding: Finding | None
    cause: str | None
    extent: int | None
    other_causes: list[Loss] | None
    payment: PaymentState | None
    entitlement: Decimal | None
    paid: Decimal | None
    due: Decimal | None
    currency: str | None
    is_withheld: bool
    picture_id: int | None


class ClaimLine(NamedTuple):
    claim: StoredClaim
    losses: list[Loss]
    cover: Cover | None


def claim_lines(connection: Connection, user: User, filters: ClaimFilters, paging: Paging) -> list[ClaimLine]:
    ids = connection.scalars(paging.of(_chosen(user, filters), SORTS, *_usual_order(filters))).all()
    return _lines(connection, user, ids, active_rules(connection), LATEST_PICTURE)


def every_claim_line(connection: Connection, user: User, filters: ClaimFilters, paging: Paging) -> Iterator[ClaimLine]:
    """All the pages of the list."""
    rules, ordered = (
        active_rules(connection),
        _chosen(user, filters).order_by(*paging.order(SORTS), *_usual_order(filters)),
    )
    for ids in chunked(connection.scalars(ordered).all(), 5000):
        yield from _lines(connection, user, ids, rules, sa.null())


def count_statuses(connection: Connection, user: User, filters: ClaimFilters) -> dict[ClaimStatus, int]:
    """How many claims have each status, under the other filters."""
    chosen = _chosen(user, filters.model_copy(update={"status": ""}))
    return count_by(connection, chosen.with_only_columns(claims.c.status))


def claim_choices(connection: Connection) -> dict[str, list[str]]:
    return {name: distinct_values(connection, column) for name, column in FILTERED_BY.items()}


def _chosen(user: User, filters: ClaimFilters) -> Query:
    columns = FILTERED_BY | {"status": claims.c.status, "payment": claims.c.payment}
    conditions = [column == value for name, column in columns.items() if (value := getattr(filters, name))]
    if filters.q:
        conditions.append(matching(filters.q))
    if filters.finding:
        found = (assessments.c.id == claims.c.assessment_id, assessments.c.finding == filters.finding)
        conditions.append(sa.exists().where(*found))
    if filters.finding or filters.payment:
        conditions.append(~answers_are_withheld(user))
    if filters.photos:
        in_state = sa.select(photos.c.claim_id).where(WAITING if filters.photos == "waiting" else FAILED)
        conditions.append(claims.c.id.in_(in_state))
    return sa.select(claims.c.id).where(claims.c.reason != Reason.EMPTY, *conditions)


def _usual_order(filters: ClaimFilters) -> list[sa.ColumnElement[Any]]:
    whole_first = [sa.case((matching_whole(filters.q), 0), else_=1)] if filters.q else []
    return [*whole_first, claims.c.id.desc()]


def _lines(
    connection: Connection, user: User, ids: Sequence[int], rules: ActiveRules, picture: sa.ColumnElement[Any]
) -> list[ClaimLine]:
    query = select_row(StoredClaim, claims, assessments, is_withheld=answers_are_withheld(user), picture_id=picture)
    query = query.select_from(WITH_FINDING).where(in_values(connection, claims.c.id, ids))
    found = {claim.id: claim for claim in fetch_all(connection, StoredClaim, query)}
    return [_line(found[claim_id], rules) for claim_id in ids]


def _line(claim: StoredClaim, rules: ActiveRules) -> ClaimLine:
    if claim.is_withheld:
        unsaid: dict[str, Any] = dict.fromkeys(
            ("finding", "cause", "extent", "other_causes", "payment", "entitlement", "paid", "due")
        )
        return ClaimLine(claim._replace(**unsaid), [], None)
    if not claim.cause:
        return ClaimLine(claim, [], None)
    losses = [Loss(cause=claim.cause, extent=claim.extent), *(claim.other_causes or ())]
    terms, perils = rules.terms_of(claim.season, claim.terms_id), [rules.peril_of(loss.cause) for loss in losses]
    covered = [terms.covers(loss.cause, peril) for loss, peril in zip(losses, perils, strict=True)]
    if None in perils:
        return ClaimLine(claim, losses, "peril unknown")
    return ClaimLine(claim, losses, "covered" if all(covered) else "partly covered" if any(covered) else "not covered")
