"""A season's plots, losses and money, by crop and region."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from statistics import median
from typing import NamedTuple

import sqlalchemy as sa
from more_itertools import map_reduce
from sqlalchemy import Connection

from schemas.amounts import total_of
from schemas.crops import crop_name
from schemas.errors import NotFound
from schemas.labels import SETTLED, ClaimStatus, Outcome, PaymentState, normalise
from schemas.payments import ReportRow
from schemas.review import Loss
from schemas.tables.claims import assessments, claims
from schemas.tables.ledger import decisions, photos
from schemas.tables.payments import payment_batches, payments
from worker.claims.queries import NOT_RETURNED, SURVIVOR
from worker.claims.records import best_day
from worker.claims.relations import STANDS
from worker.db.database import in_values
from worker.db.photo_queries import LISTED_DAY, PHOTOS_WITH_DECISION
from worker.db.rows import fetch_all, select_row
from worker.policy.current import active_rules
from worker.policy.rules import ActiveRules
from worker.reports.rows import Report

UNMAPPED = "unmapped"


class SeasonClaim(NamedTuple):
    id: int
    season: str | None
    crop: str | None
    region: str | None
    currency: str | None
    plot_key: str | None
    status: ClaimStatus
    cause: str | None
    extent: int | None
    other_causes: list[Loss] | None
    loss_date: date | None
    loss_reported: date | None
    payment: PaymentState
    entitlement: Decimal | None
    paid: Decimal | None
    due: Decimal | None


def season_report(connection: Connection, season: str | None = None) -> list[ReportRow]:
    """A row for each season, crop, region and currency. With `season`, only that season's."""
    crop = sa.func.coalesce(claims.c.insured_crop, assessments.c.crop, sa.case((~claims.c.blind, claims.c.crop)))
    final = claims.outerjoin(assessments, assessments.c.id == claims.c.assessment_id)
    query = select_row(SeasonClaim, claims, assessments, crop=crop).select_from(final).where(STANDS)
    if season:
        query = query.where(in_values(connection, claims.c.season, _spellings(connection, season)))
    groups = map_reduce(
        fetch_all(connection, SeasonClaim, query.order_by(claims.c.id)),
        lambda one: (
            normalise(one.season or ""),
            crop_name(one.crop or ""),
            normalise(one.region or ""),
            one.currency or "",
        ),
    )
    rules, paid_on, seen_on = active_rules(connection), _first_payments(connection), _first_damage_seen(connection)
    return [_row(groups[key], rules, paid_on, seen_on) for key in sorted(groups)]


def report_table(rows: Sequence[ReportRow]) -> Report:
    """The report with a column for each peril's losses."""
    perils = sorted({peril for row in rows for peril in row.losses})
    columns = [name for name in ReportRow.model_fields if name != "losses"] + [f"losses_{peril}" for peril in perils]
    return columns, (dict(row) | {f"losses_{peril}": row.losses.get(peril, 0) for peril in perils} for row in rows)


def seasons_known(connection: Connection) -> list[str]:
    return sorted(filter(None, connection.scalars(sa.select(claims.c.season).distinct())))


def spellings_of(connection: Connection, season: str) -> list[str]:
    """The ways in which claims write this season."""
    return [written for written in seasons_known(connection) if normalise(written) == normalise(season)]


def _spellings(connection: Connection, season: str) -> list[str]:
    if not (found := spellings_of(connection, season)):
        raise NotFound(
            f"No claim has the season {season!r}. The seasons are: {', '.join(seasons_known(connection)) or 'none'}."
        )
    return found


def _row(
    group: Sequence[SeasonClaim], rules: ActiveRules, paid_on: dict[int, date], seen_on: dict[int, date]
) -> ReportRow:
    paid = [claim for claim in group if claim.id in paid_on]
    lost_on = {claim.id: claim.loss_date or claim.loss_reported or seen_on.get(claim.id) for claim in paid}
    days = [(paid_on[claim_id] - day).days for claim_id, day in lost_on.items() if day]
    first = group[0]
    return ReportRow(
        season=first.season or "",
        crop=crop_name(first.crop or ""),
        region=first.region or "",
        currency=first.currency or "",
        plots=len({claim.plot_key or claim.id for claim in group}),
        claims=len(group),
        assessed=sum(claim.status in SETTLED or claim.cause is not None for claim in group),
        losses=dict(Counter(peril for claim in group for peril in _perils(claim, rules)).most_common()),
        held=sum(claim.payment == PaymentState.HELD for claim in group),
        owed=total_of(claim.entitlement for claim in group),
        paid=total_of(claim.paid for claim in group),
        due=total_of(claim.due for claim in group if claim.payment == PaymentState.DUE),
        paid_without_amount=sum(claim.paid is None for claim in paid),
        days_to_payment=median(days) if days else None,
    )


def _perils(claim: SeasonClaim, rules: ActiveRules) -> list[str]:
    if not claim.cause:
        return []
    losses = [Loss(cause=claim.cause, extent=claim.extent), *(claim.other_causes or ())]
    return sorted({rules.peril_of(loss.cause) or UNMAPPED for loss in losses if loss.extent != 0})


def _first_payments(connection: Connection) -> dict[int, date]:
    query = sa.select(SURVIVOR, sa.func.min(payment_batches.c.at)).select_from(
        payments.join(claims).join(payment_batches)
    )
    return {claim_id: at.date() for claim_id, at in connection.execute(query.where(NOT_RETURNED).group_by(SURVIVOR))}


def _first_damage_seen(connection: Connection) -> dict[int, date]:
    """The day of each paid claim's first photo that the model found damaged."""
    query = sa.select(photos.c.claim_id, photos.c.taken_at, LISTED_DAY, photos.c.received_at).select_from(
        PHOTOS_WITH_DECISION
    )
    shows_it = (decisions.c.outcome == Outcome.DAMAGED, photos.c.claim_id.in_(sa.select(payments.c.claim_id)))
    days = map_reduce(
        connection.execute(query.where(*shows_it)), lambda row: row[0], lambda row: best_day(row[1], row[2], row[3]).day
    )
    return {claim_id: min(own) for claim_id, own in days.items()}
