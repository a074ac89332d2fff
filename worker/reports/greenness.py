"""A plot's greenness week by week, beside the median of its crop and region."""

from collections import defaultdict
from datetime import date, timedelta
from statistics import fmean, median

import sqlalchemy as sa
from more_itertools import map_reduce
from sqlalchemy import Connection

from schemas.crops import crop_name
from schemas.labels import normalise
from schemas.review import Greenness
from schemas.tables.claims import claims
from schemas.tables.ledger import decisions, greenness_medians, photos
from worker.claims.context import ClaimContext
from worker.claims.records import best_day
from worker.db.bulk import insert_each
from worker.db.database import Database, in_values
from worker.db.photo_queries import LISTED_DAY

# The median of fewer says nothing about the neighbours.
FEWEST_PLOTS = 3
medians = greenness_medians.c


def greenness_curve(connection: Connection, context: ClaimContext) -> list[Greenness]:
    measured = [(context.day_of(photo).day, photo.greenness) for photo in context.photos if photo.greenness is not None]
    by_week = map_reduce(measured, lambda one: _monday(one[0]), lambda one: one[1])
    if not by_week:
        return []
    alike = (medians.crop == crop_name(context.crop), medians.region == normalise(context.claim.region or ""))
    found = connection.execute(sa.select(medians.week, medians.median).where(*alike, medians.plots >= FEWEST_PLOTS))
    median_in = {row.week: row.median for row in found}
    return [Greenness(week=week, plot=fmean(by_week[week]), median=median_in.get(week)) for week in sorted(by_week)]


def update_medians(db: Database) -> int:
    """Works out the medians again for each crop and region that has newly scored photos, and counts those."""
    with db.read() as connection:
        done = connection.scalar(sa.select(sa.func.max(medians.last_decision_id))) or 0
        latest = connection.scalar(sa.select(sa.func.max(decisions.c.id))) or 0
        newer = (
            sa.select(photos.c.claim_id).join(decisions).where(decisions.c.id > done, photos.c.greenness.is_not(None))
        )
        changed = {
            _group(*row)
            for row in connection.execute(
                sa.select(claims.c.crop, claims.c.region).where(claims.c.id.in_(newer)).distinct()
            )
        }
        every_claim = connection.execute(sa.select(claims.c.id, claims.c.crop, claims.c.region)) if changed else ()
        members = map_reduce(every_claim, lambda row: _group(row.crop, row.region), lambda row: row.id)
    for crop, region in changed:
        with db.read() as connection:
            weeks = _plots_by_week(connection, members[crop, region])
        shared = {"crop": crop, "region": region, "last_decision_id": latest}
        rows = [
            shared | {"week": week, "median": median(map(fmean, plots.values())), "plots": len(plots)}
            for week, plots in weeks.items()
        ]
        with db.write() as connection:
            connection.execute(greenness_medians.delete().where(medians.crop == crop, medians.region == region))
            insert_each(connection, greenness_medians, rows)
    return len(changed)


def _plots_by_week(connection: Connection, claim_ids: list[int]) -> dict[date, dict[int, list[float]]]:
    query = sa.select(photos.c.claim_id, photos.c.greenness, photos.c.taken_at, LISTED_DAY, photos.c.received_at)
    query = query.where(in_values(connection, photos.c.claim_id, claim_ids), photos.c.greenness.is_not(None))
    weeks: dict[date, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
    for claim_id, greenness, taken_at, listed_day, received_at in connection.execute(query):
        weeks[_monday(best_day(taken_at, listed_day, received_at).day)][claim_id].append(greenness)
    return weeks


def _group(crop: str | None, region: str | None) -> tuple[str, str]:
    return crop_name(crop or ""), normalise(region or "")


def _monday(day: date) -> date:
    return day - timedelta(days=day.weekday())
