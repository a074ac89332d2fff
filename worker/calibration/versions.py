"""Makes tau versions: by recalibration, by hand, and by rolling back. Revokes those that audits contradict."""

import logging
from datetime import timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa
from more_itertools import map_reduce
from sqlalchemy import Connection

from schemas.certificates import TauVersion, overlap
from schemas.errors import BadInput
from schemas.tables.claims import claims
from schemas.tables.governance import audit_releases, revocations, tau_versions
from worker import clock
from worker.calibration import issuing
from worker.calibration.audits import bundles_compared, load_audits
from worker.calibration.contradicting import Contradiction, contradictions
from worker.calibration.evidence import Restart, audits_not_needed, by_group, evidence_by_group, has_new_evidence
from worker.claims.queries import load_claim
from worker.claims.refresh import refresh_due
from worker.db.activity import log_activity
from worker.db.bulk import insert_each
from worker.db.database import TAU_LOCK, Database, in_values, lock
from worker.policy.bundle_roles import manifest_of
from worker.policy.current import active_rules, recent_versions, version_numbered
from worker.policy.programme import mark_due, mark_unsettled_claims_due
from worker.policy.rules import ActiveRules

log = logging.getLogger(__name__)

MOST_VERSIONS_WATCHED = 400


def recalibrate(db: Database, author: str) -> TauVersion:
    # First, so that no new certificate rests on audits from before a shift.
    revoke_contradicted(db)
    with db.write() as connection:
        lock(connection, TAU_LOCK)
        rules, restarts = active_rules(connection), load_restarts(connection)
        found = load_audits(connection, rules, bundle := rules.bundle or "")
        version = issuing.issue(found, rules, restarts, author, bundles_compared(connection, rules, bundle, found))
        version = _store(connection, version, "recalibrate")
        surplus = audits_not_needed(evidence_by_group(found, rules, restarts), version)
        insert_each(connection, audit_releases, [{"claim_id": audit.claim_id, "at": rules.now} for audit in surplus])
        mark_due(connection, in_values(connection, claims.c.id, [audit.claim_id for audit in surplus]))
    if any(certificate.tau or certificate.fast_track for certificate in version.certificates):
        db.transact(mark_unsettled_claims_due)
        refresh_due(db)
    return version


def recalibrate_on_new_evidence(db: Database) -> bool:
    """Recalibrates ahead of the schedule if a group's audits are in, and says whether it did."""
    with db.read() as connection:
        rules = active_rules(connection)
        evidence = evidence_by_group(
            load_audits(connection, rules, rules.bundle or ""), rules, load_restarts(connection)
        )
    if is_due := has_new_evidence(evidence, rules):
        recalibrate(db, "schedule")
    return is_due


def revoke_contradicted(db: Database) -> list[Contradiction]:
    """Stops the machine settling claims of a contradicted group, and sends those that it settled back to people.

    Each certificate is tested as it was issued, whichever bundle and groups apply now.
    """
    with db.read() as connection:
        rules, restarts = active_rules(connection), load_restarts(connection)
        oldest = rules.now - timedelta(days=rules.policy.window_days)
        recent = [
            one for one in reversed(recent_versions(connection, MOST_VERSIONS_WATCHED)) if one.created_at >= oldest
        ]
        promising = (one for one in recent if any(c.tau or c.fast_track for c in one.certificates))
        found = [
            contradiction
            for bundle, own in map_reduce(promising, lambda version: version.bundle).items()
            for contradiction in contradictions(own, load_audits(connection, rules, bundle), rules, restarts)
        ]
    for contradiction in found:
        db.transact(partial(_revoke, contradiction=contradiction))
    if found:
        refresh_due(db)
    return found


def load_restarts(connection: Connection) -> list[Restart]:
    keys = revocations.c["certificate_group", "track"]
    latest = sa.select(*keys, sa.func.max(revocations.c.tau_version_id), sa.func.max(revocations.c.at))
    return list(map(Restart._make, connection.execute(latest.group_by(*keys))))


def _revoke(connection: Connection, contradiction: Contradiction) -> None:
    # Waits for every batch that is settling claims under these versions, so that none is missed below.
    lock(connection, TAU_LOCK)
    version_id, group, track, audit_id = contradiction
    note = f"Audits contradict the {track.replace('_', ' ')} certificate of tau version {version_id} for {group}."
    # Later versions rest on much the same evidence, so they fall with it.
    later = [version for version in recent_versions(connection, MOST_VERSIONS_WATCHED) if version.id >= version_id]
    fallen = [(one.id, str(c.group)) for one in later for c in one.certificates if overlap(str(c.group), group)]
    row = {"track": track, "at": clock.now(), "first_valid_audit": audit_id + 1, "note": note}
    insert_each(
        connection,
        revocations,
        [row | {"tau_version_id": i, "certificate_group": one} for i, one in fallen],
        skip_known=True,
    )
    in_groups = in_values(connection, claims.c.certificate_group, {one for _, one in fallen})
    connection.execute(
        claims.update().where(claims.c.decided_under >= version_id, in_groups).values(due_at=clock.now())
    )
    log_activity(connection, "cropclaim", "revoke", note)
    log.warning("%s", note)


def set_ceiling(db: Database, ceiling: float | None, author: str, note: str) -> TauVersion:
    with db.write() as connection:
        lock(connection, TAU_LOCK)
        rules = active_rules(connection)
        if ceiling is not None:
            certified = (
                [c.tau for c in rules.version.certificates if c.tau] if rules.version and not rules.lapsed else []
            )
            loosest = max(certified, default=manifest_of(connection, rules.bundle or "").cascade[0].tau)
            if not 0 <= ceiling <= loosest:
                whose = "the certified" if certified else "without a certificate, the bundle's own"
                raise BadInput(
                    f"Tau can be set from 0 up to {whose} {loosest:.4f}. It can only be made stricter by hand."
                )
        return _copy_with(connection, rules, ceiling, author, note)


def roll_back(db: Database, author: str) -> TauVersion:
    """Undoes the last `tau set`. Certificates themselves are never rolled back."""
    with db.write() as connection:
        lock(connection, TAU_LOCK)
        rules = active_rules(connection)
        if not rules.version or not rules.version.earlier_ceilings:
            raise BadInput("No limit on tau was set by hand, so there is none to roll back.")
        *earlier, ceiling = rules.version.earlier_ceilings
        return _copy_with(connection, rules, ceiling, author, "rolled back", earlier)


def evidence_for(connection: Connection, claim_id: int) -> dict[str, Any] | None:
    """The certificate under which the machine settled a claim, with the audits' scores behind it."""
    claim = load_claim(connection, claim_id)
    if claim.decided_under is None:
        return None
    version = version_numbered(connection, claim.decided_under)
    certificate = next(c for c in version.certificates if str(c.group) == claim.certificate_group)
    issued = sa.select(tau_versions.c.evidence).where(tau_versions.c.id == (version.copy_of or version.id))
    about = {
        "tau_version": version.id,
        "group": claim.certificate_group,
        "reason": claim.reason,
        "tau": version.tau_of(certificate),
    }
    scores: dict[str, Any] = connection.execute(issued).scalar_one()[claim.certificate_group]
    return about | {"recall_floor": version.recall_floor, "confidence": version.confidence} | scores


def _copy_with(
    connection: Connection,
    rules: ActiveRules,
    ceiling: float | None,
    author: str,
    note: str,
    earlier: list[float | None] | None = None,
) -> TauVersion:
    base = rules.version or issuing.issue([], rules, [], author)
    changes: dict[str, Any] = {
        "ceiling": ceiling,
        "author": author,
        "note": note,
        "created_at": rules.now,
        "copy_of": base.copy_of or base.id or None,
    }
    changes["earlier_ceilings"] = [*base.earlier_ceilings, base.ceiling] if earlier is None else earlier
    version = base.model_copy(update=changes)
    evidence = [a for a in load_audits(connection, rules, base.bundle) if base.first_audit <= a.id <= base.last_audit]
    of_group = by_group([audit for audit in evidence if not audit.released], base.by_region)
    certificates = [
        c if (tau := version.tau_of(c)) is None else c.model_copy(update=issuing.estimates(of_group[c.group], tau))
        for c in base.certificates
    ]
    version = _store(connection, version.model_copy(update={"certificates": certificates}), "tau set")
    revoked = connection.execute(sa.select(revocations).where(revocations.c.tau_version_id == base.id)).all()
    if revoked:
        connection.execute(revocations.insert(), [row._asdict() | {"tau_version_id": version.id} for row in revoked])
    mark_unsettled_claims_due(connection)
    return version


def _store(connection: Connection, version: TauVersion, action: str) -> TauVersion:
    evidence = {
        str(c.group): {"damaged_scores": c.damaged_scores, "unfinished_scores": c.unfinished_scores}
        for c in version.certificates
    }
    stored = tau_versions.insert().values(content=version.model_dump(mode="json", exclude={"id"}), evidence=evidence)
    version = version.model_copy(update={"id": connection.execute(stored.returning(tau_versions.c.id)).scalar_one()})
    certified = sum(certificate.tau is not None for certificate in version.certificates)
    ceiling = "" if version.ceiling is None else f", tau at most {version.ceiling:g}"
    log_activity(
        connection,
        version.author,
        action,
        f"version {version.id}: groups certified: {certified}{ceiling}. {version.note}".strip(),
    )
    return version
