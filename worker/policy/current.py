"""Loads the rules that apply now, and earlier tau versions, from the ledger."""

from dataclasses import replace

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.certificates import TauVersion
from schemas.tables.governance import alerts, revocations, tau_versions
from worker import clock
from worker.policy.bundle_roles import bundle_in_role
from worker.policy.programme import current_policy
from worker.policy.rules import DRIFT, ActiveRules
from worker.policy.terms import mapped_causes, terms_versions

VERSIONS = sa.select(*tau_versions.c["id", "content"]).order_by(tau_versions.c.id.desc()).limit(sa.bindparam("most"))
REVOKED = sa.select(revocations.c.tau_version_id, revocations.c.certificate_group, revocations.c.track)
IS_DRIFTING = sa.select(sa.exists().where(alerts.c.ended_at.is_(None), alerts.c.subject.startswith(DRIFT)))


def recent_versions(connection: Connection, most: int) -> list[TauVersion]:
    """The latest tau versions, newest first."""
    rows = connection.execute(VERSIONS, {"most": most})
    return [TauVersion.model_validate(row.content | {"id": row.id}) for row in rows]


def version_numbered(connection: Connection, version_id: int) -> TauVersion:
    content = connection.execute(sa.select(tau_versions.c.content).where(tau_versions.c.id == version_id)).scalar_one()
    return TauVersion.model_validate(content | {"id": version_id})


def active_rules(connection: Connection) -> ActiveRules:
    version = next(iter(recent_versions(connection, 1)), None)
    policy, bundle = current_policy(connection), bundle_in_role(connection)
    rules = ActiveRules(
        clock.now(),
        policy,
        bundle,
        version,
        terms_versions=terms_versions(connection),
        mapped_causes=mapped_causes(connection),
    )
    if version is None:
        return rules
    return replace(
        rules,
        revoked=frozenset((row[0], row[1], row[2]) for row in connection.execute(REVOKED)),
        drifting=bool(connection.scalar(IS_DRIFTING)),
    )
