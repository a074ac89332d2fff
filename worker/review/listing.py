"""Claims in lists, and the feed of changes. A blind claim shows nothing that comes from the model."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import ClaimStatus, Flag
from schemas.reasons import Reason
from schemas.review import Account, Assessment, Claim, Page
from schemas.rows import AssessmentRow, ClaimRow
from schemas.tables.claims import assessments, claims, feed
from worker.claims.derived import listed_reason
from worker.claims.search import matching
from worker.db.bulk import update_each
from worker.db.database import Database, in_values, lock
from worker.db.rows import fetch_all

NUMBERED_AT_ONCE = 2000


def visible_flags(flags: Sequence[str], blind: bool) -> list[Flag]:
    return [Flag(flag) for flag in flags if not (blind and flag == Flag.OTHER_CROP)]


def claim_summaries(connection: Connection, rows: Sequence[ClaimRow]) -> list[Claim]:
    final = sa.select(assessments).where(
        in_values(connection, assessments.c.id, filter(None, (row.assessment_id for row in rows)))
    )
    assessment_of = {
        found.claim_id: Assessment(**found._asdict()) for found in fetch_all(connection, AssessmentRow, final)
    }
    return [_summary(row, assessment_of.get(row.id)) for row in rows]


def account_of(row: ClaimRow) -> Account:
    return Account(
        state=row.payment, entitlement=row.entitlement, paid=row.paid, due=row.due, why_unpaid=row.why_unpaid
    )


def _summary(row: ClaimRow, assessment: Assessment | None) -> Claim:
    shown = {"photo_count": row.photos, "flags": visible_flags(row.flags.split(), row.blind), "assessment": assessment}
    claim = Claim(**row._asdict() | shown | {"payment": account_of(row)})
    claim.reason = listed_reason(row, row.reason)
    if row.blind:
        claim.crop = row.insured_crop
    # Reading a list does not count as seeing the model's answer, so it holds no score while a draw is to come.
    if row.blind or row.drawn_at is None:
        claim.score = None
    return claim


def list_claims(connection: Connection, search: str, status: ClaimStatus | None, after: int, limit: int) -> Page[Claim]:
    query = sa.select(claims).where(claims.c.id > after, claims.c.reason != Reason.EMPTY)
    if search.strip():
        query = query.where(matching(search))
    if status:
        query = query.where(claims.c.status == status)
    rows = fetch_all(connection, ClaimRow, query.order_by(claims.c.id).limit(limit))
    return Page(items=claim_summaries(connection, rows), cursor=str(rows[-1].id) if len(rows) == limit else None)


def changes(db: Database, after: int, limit: int) -> Page[Claim]:
    """Each claim that changed since the cursor, as it stands now.

    Changes are numbered here, one reader at a time. Numbered by their writers they would become visible out of
    order, and a reader could pass one by.
    """
    with db.write() as connection:
        lock(connection, "feed")
        last = connection.scalar(sa.select(sa.func.max(feed.c.last_position))) or 0
        changed = sa.select(claims.c.id).where(claims.c.feed_position.is_(None)).limit(NUMBERED_AT_ONCE)
        if ids := connection.scalars(changed.with_for_update(key_share=True, skip_locked=True)).all():
            update_each(connection, claims, [{"id": i, "feed_position": last + n} for n, i in enumerate(ids, 1)])
            connection.execute(feed.delete())
            connection.execute(feed.insert().values(last_position=last + len(ids)))
        newer = sa.select(claims).where(claims.c.feed_position > after).order_by(claims.c.feed_position)
        rows = fetch_all(connection, ClaimRow, newer.limit(limit))
        return Page(items=claim_summaries(connection, rows), cursor=str(rows[-1].feed_position if rows else after))
