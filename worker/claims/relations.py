"""Finds the other claims that a claim is tied to, and whether a supervisor has still to rule on each."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import sqlalchemy as sa
from more_itertools import map_reduce
from sqlalchemy import Connection

from schemas.labels import LinkKind, Ruling, normalise
from schemas.reasons import Reason
from schemas.rows import ClaimRow, LinkRow, RulingRow
from schemas.tables.claims import assessments, claim_links, claims
from schemas.tables.ledger import copies, photos
from schemas.tables.payments import rulings
from worker.claims.records import Relation
from worker.db.database import execute_for, in_values
from worker.db.rows import fetch_for, select_row
from worker.policy.terms import WAS_ASSESSED

LINK_WORDS = {
    LinkKind.SPLIT: "Photos moved between it and claim #{}.",
    LinkKind.MERGE: "It was merged with claim #{}.",
    LinkKind.DOUBLE: "It may be the same claim as #{}.",
}
# A plot id that a whole programme shares must not cost the square of its claims.
MOST_ON_ONE_PLOT = 20
STANDS = claims.c.merged_into.is_(None) & (claims.c.reason != Reason.EMPTY)


class PlotClaim(NamedTuple):
    id: int
    plot_key: str
    season: str | None


BOTH_STAND = sa.select(rulings).where(rulings.c.ruling == Ruling.BOTH_STAND).order_by(rulings.c.id)
LINKS = sa.select(claim_links).order_by(claim_links.c.id)
PLOT_CLAIMS = select_row(PlotClaim, claims).where(STANDS).order_by(claims.c.id)

_other, _onward = photos.alias("other"), copies.alias("onward")
_with_copies = photos.join(copies, copies.c.photo_id == photos.c.id)
_pairs = (
    sa.select(photos.c.claim_id, _other.c.claim_id, sa.func.max(photos.c.id), sa.func.max(_other.c.id))
    .where(photos.c.claim_id != _other.c.claim_id)
    .group_by(photos.c.claim_id, _other.c.claim_id)
)
SHARED_DIRECTLY = _pairs.select_from(_with_copies.join(_other, _other.c.id == copies.c.other_id))
SHARED_THROUGH_A_THIRD = _pairs.select_from(
    _with_copies.join(_onward, _onward.c.photo_id == copies.c.other_id).join(_other, _other.c.id == _onward.c.other_id)
).where(sa.exists().where(assessments.c.claim_id == _other.c.claim_id))


def load_relations(
    connection: Connection, found: Sequence[ClaimRow], payable: Collection[int]
) -> dict[int, list[Relation]]:
    """The relations of each claim, by its id. Those that only hold a payment are looked up for `payable` alone."""
    ids = [claim.id for claim in found]
    ruled = {
        (row.claim_id, row.other_id): row
        for row in fetch_for(connection, RulingRow, BOTH_STAND, rulings.c.claim_id, ids)
    }
    relations = defaultdict(list)
    for link, is_merged in _links(connection, ids):
        ruling = ruled.get((link.claim_id, link.other_id))
        is_settled = is_merged or link.kind == LinkKind.MERGE or (ruling is not None and link.id <= ruling.last_link_id)
        why = LINK_WORDS[link.kind].format(link.other_id)
        relations[link.claim_id].append(Relation(link.other_id, why, not is_settled, linked_at=link.at))
    for claim_id, other_id, last_photo_id in _shared_pictures(connection, ids, payable):
        ruling = ruled.get((claim_id, other_id))
        is_settled = ruling is not None and last_photo_id <= ruling.last_photo_id
        relations[claim_id].append(Relation(other_id, f"It shares a photo with claim #{other_id}.", not is_settled))
    for claim_id, other_ids in _on_the_same_plot(connection, [claim for claim in found if claim.id in payable]):
        for other_id in islice((other for other in other_ids if (claim_id, other) not in ruled), MOST_ON_ONE_PLOT):
            why = f"Claim #{other_id} is for the same plot and season."
            relations[claim_id].append(Relation(other_id, why, needs_ruling=True))
    return relations


def assessed_claims_on(connection: Connection, plot_keys: Collection[str | None]) -> set[int]:
    """The claims on these plots that were ever assessed, whose payment another claim there holds or frees."""
    on_plots = in_values(connection, claims.c.plot_key, filter(None, plot_keys))
    return set(connection.scalars(sa.select(claims.c.id).where(on_plots, WAS_ASSESSED)))


def _links(connection: Connection, ids: Collection[int]) -> list[tuple[LinkRow, bool]]:
    """Each link, with whether its other claim has been merged away."""
    if not (links := fetch_for(connection, LinkRow, LINKS, claim_links.c.claim_id, ids)):
        return []
    others = in_values(connection, claims.c.id, {link.other_id for link in links})
    merged = set(connection.scalars(sa.select(claims.c.id).where(others, claims.c.merged_into.is_not(None))))
    return [(link, link.other_id in merged) for link in links]


def _shared_pictures(
    connection: Connection, ids: Collection[int], payable: Collection[int]
) -> list[tuple[int, int, int]]:
    """Each pair of claims with a picture in common, and the latest photo that either has of such a picture.

    A new copy is paired only with the first, so two assessed claims may be tied through a third.
    """
    rows = list(execute_for(connection, SHARED_DIRECTLY, photos.c.claim_id, ids))
    if rows and payable:
        rows += execute_for(connection, SHARED_THROUGH_A_THIRD, photos.c.claim_id, payable)
    latest = map_reduce(rows, lambda row: (row[0], row[1]), lambda row: max(row[2], row[3]))
    return [(claim_id, other_id, max(photo_ids)) for (claim_id, other_id), photo_ids in sorted(latest.items())]


def _on_the_same_plot(connection: Connection, found: Sequence[ClaimRow]) -> Iterator[tuple[int, Iterator[int]]]:
    if not (plots := {claim.plot_key for claim in found if claim.plot_key}):
        return
    on_plot = defaultdict(list)
    for row in fetch_for(connection, PlotClaim, PLOT_CLAIMS, claims.c.plot_key, plots):
        on_plot[row.plot_key].append(row)
    for claim in found:
        others = on_plot[claim.plot_key or ""]
        yield claim.id, (one.id for one in others if one.id != claim.id and may_be_one_season(one.season, claim.season))


def may_be_one_season(one: str | None, other: str | None) -> bool:
    """Whether two seasons are the same, or either is unknown."""
    return not one or not other or normalise(one) == normalise(other)
