"""Loads the window's audits as one bundle scores them, each on the photos that its answer covers."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.certificates import Group
from schemas.crops import crop_name
from schemas.labels import Finding, Outcome, Route, normalise
from schemas.rows import AssessmentRow, AuditRow
from schemas.tables.claims import assessments, claims
from schemas.tables.governance import audit_releases, audits, bundle_changes, bundles, shadow_decisions
from schemas.tables.ledger import decisions, photos
from schemas.terms import Terms
from worker.calibration.evidence import Audit
from worker.claims.queries import NOT_RETRACTED, audit_answers
from worker.claims.records import best_day
from worker.claims.series import audit_score
from worker.claims.suggestion import ScoredPhoto, likeliest_crop
from worker.db.database import Query, count
from worker.db.photo_queries import LATEST_DECISION, LISTED_DAY, is_usable
from worker.db.rows import fetch_all, select_row
from worker.policy.bundle_roles import ACTIVE
from worker.policy.rules import ActiveRules


class AuditedPhoto(NamedTuple):
    id: int
    claim_id: int
    insured_crop: str | None
    taken_at: datetime | None
    listed_day: date | None
    received_at: datetime


class PhotoResult(NamedTuple):
    photo_id: int
    outcome: Outcome
    route: Route | None
    p_damaged: float
    crop: str | None


def audited_claims(rules: ActiveRules) -> Query:
    return sa.select(audits.c.claim_id).where(audits.c.drawn_at >= rules.now - timedelta(days=rules.policy.window_days))


def load_audits(connection: Connection, rules: ActiveRules, bundle: str) -> list[Audit]:
    """In order of draw. Leaves out those that the bundle has not scored in full, or may have learnt from."""
    chosen = audited_claims(rules)
    rows = fetch_all(connection, AuditRow, sa.select(audits).where(audits.c.claim_id.in_(chosen)))
    if not rows:
        return []
    answers, photos_of, result_of = (
        audit_answers(connection, chosen),
        _usable_photos(connection, chosen),
        _results(connection, chosen, bundle),
    )
    learnt_from = _assessed_before(connection, chosen, bundle)
    ended = set(
        connection.scalars(
            sa.select(assessments.c.claim_id).where(
                assessments.c.claim_id.in_(chosen), assessments.c.ends_audit, NOT_RETRACTED
            )
        )
    )
    released = set(
        connection.scalars(sa.select(audit_releases.c.claim_id).where(audit_releases.c.claim_id.in_(chosen)))
    )
    loaded = []
    for row in sorted(rows, key=lambda row: (row.drawn_at.date(), row.ticket, row.id)):
        answer = answers.get(row.claim_id)
        own = [photo for photo in photos_of[row.claim_id] if not answer or photo.id in answer.photo_ids]
        if own and all(photo.id in result_of for photo in own) and (row.barred or row.claim_id not in learnt_from):
            audit = _scored(row, own, result_of, bundle)._replace(
                ended=row.claim_id in ended, released=row.claim_id in released
            )
            loaded.append(_answered(audit, row, answer, rules) if answer else audit)
    return loaded


def bundles_compared(connection: Connection, rules: ActiveRules, bundle: str, found: Sequence[Audit]) -> int:
    """From how many bundles this one was chosen on these audits. It is 1 if it was active before any was answered."""
    activated = sa.select(sa.func.max(bundle_changes.c.at)).where(
        bundle_changes.c.role == ACTIVE, bundle_changes.c.bundle == bundle
    )
    since = connection.scalar(activated) if bundle == rules.bundle else rules.now
    if not any(audit.answered_at and since and audit.answered_at <= since for audit in found):
        return 1
    audited = sa.select(photos.c.id).where(photos.c.claim_id.in_(audited_claims(rules)))
    was_tried = sa.exists().where(shadow_decisions.c.bundle == bundles.c.name, shadow_decisions.c.photo_id.in_(audited))
    decided = sa.select(audits.c.bundle).where(audits.c.claim_id.in_(audited_claims(rules)))
    return count(
        connection,
        sa.select(bundles.c.name).where(was_tried | bundles.c.name.in_(decided) | (bundles.c.name == bundle)),
    )


def _scored(row: AuditRow, own: Sequence[AuditedPhoto], result_of: dict[int, PhotoResult], bundle: str) -> Audit:
    series = []
    for photo in own:
        day, result = best_day(photo.taken_at, photo.listed_day, photo.received_at).day, result_of[photo.id]
        series.append(ScoredPhoto(photo.id, day, result.outcome, result.p_damaged, result.route, crop=result.crop))
    series.sort(key=lambda photo: (photo.day, photo.id))
    is_as_drawn = row.bundle == bundle and all(photo.received_at <= row.drawn_at for photo in own)
    crop = row.crop if is_as_drawn else own[0].insured_crop or likeliest_crop(series) or ""
    return Audit(
        id=row.id,
        claim_id=row.claim_id,
        drawn_at=row.drawn_at,
        share=row.share,
        group=Group(crop_name(crop), row.single_photo if is_as_drawn else len(own) == 1, normalise(row.region)),
        score=1.0 if row.barred else audit_score(series),
        highest=max(photo.p_damaged for photo in series),
        damaged=None,
        covered_score=row.covered_score,
        uncovered_perils=row.uncovered_perils if is_as_drawn else None,
    )


def _answered(audit: Audit, row: AuditRow, answer: AssessmentRow, rules: ActiveRules) -> Audit:
    terms, named = _terms(row.uncovered_perils), None
    if answer.model_cause and answer.model_confidence is not None and audit.uncovered_perils is not None:
        named = (answer.model_confidence, normalise(answer.model_cause) == normalise(answer.cause or ""))
    covered = any(terms.covers(loss.cause, rules.peril_of(loss.cause)) for loss in answer.losses)
    return audit._replace(
        damaged=answer.finding == Finding.DAMAGED, answered_at=answer.at, covered=covered, named=named
    )


@lru_cache(maxsize=64)
def _terms(uncovered_perils: str) -> Terms:
    return Terms(uncovered_perils=uncovered_perils.split(","))


def _usable_photos(connection: Connection, claim_ids: Query) -> dict[int, list[AuditedPhoto]]:
    query = select_row(AuditedPhoto, photos, claims, listed_day=LISTED_DAY)
    query = query.select_from(photos.join(claims).join(decisions, LATEST_DECISION))
    found = defaultdict(list)
    for photo in fetch_all(connection, AuditedPhoto, query.where(photos.c.claim_id.in_(claim_ids), is_usable())):
        found[photo.claim_id].append(photo)
    return found


def _results(connection: Connection, claim_ids: Query, bundle: str) -> dict[int, PhotoResult]:
    """What the bundle last said of each photo, whether it decided or only shadowed."""
    audited = sa.select(photos.c.id).where(photos.c.claim_id.in_(claim_ids))
    shadowed, decided = (
        select_row(PhotoResult, table).where(table.c.photo_id.in_(audited), table.c.bundle == bundle, is_usable(table))
        for table in (shadow_decisions, decisions)
    )
    return {
        row.photo_id: row
        for query in (shadowed, decided.order_by(decisions.c.id))
        for row in fetch_all(connection, PhotoResult, query)
    }


def _assessed_before(connection: Connection, claim_ids: Query, bundle: str) -> set[int]:
    """The claims that people assessed before their draw and before the bundle existed. It may have learnt from them."""
    registered = sa.select(bundles.c.registered_at).where(bundles.c.name == bundle).scalar_subquery()
    earlier = (assessments.c.user_id.is_not(None), assessments.c.at < audits.c.drawn_at, assessments.c.at < registered)
    query = sa.select(audits.c.claim_id).join(assessments, assessments.c.claim_id == audits.c.claim_id)
    return set(connection.scalars(query.where(audits.c.claim_id.in_(claim_ids), *earlier)))
