"""The series that the dashboard plots. Each is read from an index or a small table."""

from collections import Counter, defaultdict
from datetime import date, datetime, time, timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import Outcome
from schemas.tables.claims import review_queue
from schemas.tables.ledger import expert_load, photos
from worker import clock

DAYS = 14
AGES = {"under 1": 1, "1 to 3": 3, "3 to 7": 7, "7 to 14": 14}


def series(connection: Connection) -> dict[str, Any]:
    now = clock.now()
    starts = [datetime.combine(now.date() - timedelta(days=ago), time(), now.tzinfo) for ago in reversed(range(DAYS))]
    per_day = (photos.c.received_at.between(start, start + timedelta(days=1, microseconds=-1)) for start in starts)
    intake = connection.execute(
        sa.select(*(sa.select(sa.func.count()).where(day).scalar_subquery() for day in per_day))
    ).one()

    names = ["seen", "routed", *(outcome.value for outcome in Outcome)]
    hourly = sa.select(expert_load.c.period, *(sa.func.sum(expert_load.c[name]) for name in names))
    totals: dict[date, Counter[str]] = defaultdict(Counter)
    for period, *sums in connection.execute(
        hourly.where(expert_load.c.period >= starts[0]).group_by(expert_load.c.period)
    ):
        totals[period.date()].update(dict(zip(names, map(int, sums), strict=True)))
    days = [totals[start.date()] for start in starts]

    younger = (sa.func.count().filter(review_queue.c.queued_at > now - timedelta(days=age)) for age in AGES.values())
    overdue = sa.func.count().filter(review_queue.c.deadline < now.date())
    *within, queued, late = connection.execute(
        sa.select(*younger, sa.func.count(), overdue).select_from(review_queue)
    ).one()
    return {
        "days": [f"{start.day} {start:%b}" for start in starts],
        "intake": list(intake),
        "outcomes": {outcome.value: [day[outcome] for day in days] for outcome in Outcome},
        "expert_load": [100 * day["routed"] / day["seen"] if day["seen"] else 0 for day in days],
        "ages": [*AGES, "more"],
        "backlog": [up_to - below for below, up_to in zip([0, *within], [*within, queued], strict=True)],
        "queued": queued,
        "overdue": late,
    }
