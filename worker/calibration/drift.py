"""Notices, without labels, that a crop's, region's or device's photos have changed."""

import math
from collections import defaultdict
from datetime import timedelta
from itertools import accumulate
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import EXPERT_ROUTES, REJECTED_ROUTES
from schemas.tables.claims import claims
from schemas.tables.ledger import decisions, photos
from worker.db.photo_queries import is_usable
from worker.db.rows import fetch_all
from worker.policy.rules import DRIFT, ActiveRules

RECENT, BASELINE = timedelta(days=7), timedelta(days=28)
BINS = 10
LEAST_PHOTOS = 100
# A change must be both large and far beyond chance: many groups are tested, and a plot's photos are alike.
LEAST_CHANGE, LEAST_DEVIATIONS = 0.15, 4


class PhotoCount(NamedTuple):
    """How many photos of one kind scored in one bin, this week or before."""

    crop: str | None
    region: str | None
    device: str | None
    recent: bool
    bin: int
    photos: int
    routed: int
    unrecognised: int


class Tally:
    """The scores and routes of one subject's photos over one period."""

    def __init__(self) -> None:
        self.scores = [0] * BINS
        self.photos = self.routed = self.unrecognised = 0

    def add(self, row: PhotoCount) -> None:
        self.scores[row.bin] += row.photos
        self.photos += row.photos
        self.routed += row.routed
        self.unrecognised += row.unrecognised


def changes(before: Tally, now: Tally) -> list[str]:
    if min(before.photos, now.photos) < LEAST_PHOTOS:
        return []
    noise = 0.5 * math.sqrt(1 / before.photos + 1 / now.photos)
    least = max(LEAST_CHANGE, LEAST_DEVIATIONS * noise)
    found = []
    for name, was, is_now in (
        ("expert load", before.routed / before.photos, now.routed / now.photos),
        ("the unrecognised share", before.unrecognised / before.photos, now.unrecognised / now.photos),
    ):
        if abs(is_now - was) >= least:
            found.append(f"{name} went from {was:.0%} to {is_now:.0%}")
    cumulative = zip(accumulate(before.scores), accumulate(now.scores), strict=True)
    if abs(moved := max((a / before.photos - b / now.photos for a, b in cumulative), key=abs)) >= least:
        found.append(f"{abs(moved):.0%} of scores moved {'up' if moved > 0 else 'down'}")
    return found


def drift_alerts(connection: Connection, rules: ActiveRules) -> dict[str, str]:
    score_bin = sa.case(*((decisions.c.p_damaged < (i + 1) / BINS, i) for i in range(BINS - 1)), else_=BINS - 1)
    scored = (
        sa.select(
            *claims.c["crop", "region"],
            photos.c.device,
            (decisions.c.decided_at >= rules.now - RECENT).label("recent"),
            score_bin.label("bin"),
            decisions.c.route,
        )
        .select_from(decisions.join(photos).join(claims))
        .where(decisions.c.decided_at >= rules.now - RECENT - BASELINE, decisions.c.bundle == rules.bundle)
        .where(is_usable(), decisions.c.round == 1)
        .subquery()
    )
    keys = scored.c["crop", "region", "device", "recent", "bin"]
    counts = (
        sa.func.count().label("photos"),
        sa.func.count().filter(scored.c.route.in_(EXPERT_ROUTES)).label("routed"),
        sa.func.count().filter(scored.c.route.in_(REJECTED_ROUTES)).label("unrecognised"),
    )
    tallies: dict[str, tuple[Tally, Tally]] = defaultdict(lambda: (Tally(), Tally()))
    for row in fetch_all(connection, PhotoCount, sa.select(*keys, *counts).group_by(*keys)):
        named = [f"{kind} {getattr(row, kind)}" for kind in ("crop", "region", "device") if getattr(row, kind)]
        for subject in ("all photos", *named):
            tallies[subject][row.recent].add(row)
    return {
        DRIFT + subject: f"Drift in {subject} this week: {'; '.join(found)}. The audit share is raised."
        for subject, (before, now) in tallies.items()
        if (found := changes(before, now))
    }
