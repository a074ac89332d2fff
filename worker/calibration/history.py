"""What has happened to tau, and how far the audits behind the next certificate have got."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.certificates import TauVersion
from schemas.labels import CONCLUSIVE, ClaimStatus, Finding
from schemas.tables.claims import assessments, claims
from schemas.tables.governance import audits, revocations
from worker.calibration.audits import audited_claims
from worker.claims.queries import IS_RELEASED, NOT_RETRACTED
from worker.db.database import count
from worker.policy.current import recent_versions
from worker.policy.rules import ActiveRules

VERSIONS_SHOWN = 30


class AuditCounts(NamedTuple):
    waiting: int = 0
    answered: int = 0
    damaged: int = 0


class Revocation(NamedTuple):
    at: datetime
    group: str
    track: str
    first_version: int


class TauHistory(NamedTuple):
    # By group, as it is written. These are as of now, where a certificate has those of its day.
    audits: dict[str, AuditCounts]
    cleared: int
    versions: list[TauVersion]
    revocations: list[Revocation]


def tau_history(connection: Connection, rules: ActiveRules) -> TauHistory:
    keys = revocations.c["at", "certificate_group", "track"]
    revoked = (
        sa.select(*keys, sa.func.min(revocations.c.tau_version_id)).group_by(*keys).order_by(revocations.c.at.desc())
    )
    return TauHistory(
        audits=_audit_counts(connection, rules),
        cleared=count(connection, sa.select(claims.c.id).where(claims.c.status == ClaimStatus.NO_DAMAGE_FOUND)),
        versions=recent_versions(connection, VERSIONS_SHOWN),
        revocations=list(map(Revocation._make, connection.execute(revoked.limit(VERSIONS_SHOWN)))),
    )


def _audit_counts(connection: Connection, rules: ActiveRules) -> dict[str, AuditCounts]:
    blind = sa.exists().where(assessments.c.claim_id == audits.c.claim_id, assessments.c.blind)
    # A blind answer that found damage counts even if it was undone.
    state = sa.case(
        (blind.where(assessments.c.finding == Finding.DAMAGED), "damaged"),
        (blind.where(assessments.c.finding.in_(CONCLUSIVE), NOT_RETRACTED), "healthy"),
        (claims.c.blind, "waiting"),
    )
    drawn = audited_claims(rules).with_only_columns(*audits.c["crop", "single_photo", "region"], state.label("state"))
    each = drawn.join_from(audits, claims).where(~IS_RELEASED).subquery()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for crop, single_photo, region, found, number in connection.execute(
        sa.select(each, sa.func.count()).group_by(*each.c)
    ):
        counts[str(rules.group(crop, single_photo, region))][found] += number
    return {
        group: AuditCounts(own["waiting"], own["healthy"] + own["damaged"], own["damaged"])
        for group, own in sorted(counts.items())
    }
