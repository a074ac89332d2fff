"""Makes tau versions: by recalibration, by hand, and by rolling back. Revokes those that audits contradict."""

import logging
from datetime import timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.certificates import TauVersion
from schemas.errors import BadInput
from schemas.labels import Finding, normalise
from schemas.rows import AuditRow
from schemas.tables.claims import claims
from schemas.tables.governance import audits, revocations, tau_versions
from schemas.terms import Terms
from worker.calibration import issuing
from worker.calibration.issuing import Audit, Restarts
from worker.claims.queries import audit_answers, load_claim
from worker.claims.refresh import refresh_due
from worker.db.activity import log_activity
from worker.db.database import TAU_LOCK, Database, insert, lock
from worker.db.rows import fetch_all
from worker.policy.bundle_roles import manifest_of
from worker.policy.current import active_rules, recent_versions, version_numbered
from worker.policy.programme import mark_unsettled_claims_due
from worker.policy.rules import ActiveRules

log = logging.getLogger(__name__)

MOST_VERSIONS_WATCHED = 400


def load_audits(connection: Connection, rules: ActiveRules, bundle: str | None) -> list[Audit]:
    """The window's audits in order of draw, each with its first blind answer. `bundle` None takes every bundle's."""
    recent = audits.c.drawn_at >= rules.now - timedelta(days=rules.policy.window_days)
    chosen = recent if bundle is None else sa.and_(recent, audits.c.bundle == bundle)
    answers = audit_answers(connection, sa.select(audits.c.claim_id).where(chosen))
    loaded = []
    for row in fetch_all(connection, AuditRow, sa.select(audits).where(chosen).order_by(audits.c.id)):
        answer = answers.get(row.claim_id)
        damaged = answer.finding == Finding.DAMAGED if answer else None
        terms, losses = Terms(uncovered_perils=row.uncovered_perils.split(",")), answer.losses if answer else []
        covered = any(terms.covers(loss.cause, rules.peril_of(loss.cause)) for loss in losses)
        named = None
        if answer and answer.model_cause and answer.model_confidence is not None:
            named = (answer.model_confidence, normalise(answer.model_cause) == normalise(answer.cause or ""))
        group = rules.group(row.crop, row.single_photo, row.region)
        loaded.append(
            Audit(
                id=row.id,
                drawn_at=row.drawn_at,
                share=row.share,
                group=group,
                score=row.score,
                damaged=damaged,
                covered_score=row.covered_score,
                covered=covered,
                uncovered_perils=row.uncovered_perils,
                named=named,
            )
        )
    return loaded


def recalibrate(db: Database, author: str) -> TauVersion:
    # First, so that no new certificate rests on audits from before a shift.
    revoke_contradicted(db)
    with db.write() as connection:
        lock(connection, TAU_LOCK)
        rules = active_rules(connection)
        version = issuing.issue(
            load_audits(connection, rules, rules.bundle or ""), rules, _restarts(connection), author
        )
        version = _store(connection, version, "recalibrate")
    if any(certificate.tau or certificate.fast_track for certificate in version.certificates):
        db.transact(mark_unsettled_claims_due)
        refresh_due(db)
    return version


def revoke_contradicted(db: Database) -> list[issuing.Contradiction]:
    """Stops the machine settling claims of a contradicted group, and sends those that it settled back to people."""
    with db.read() as connection:
        rules = active_rules(connection)
        watched = [v for v in reversed(recent_versions(connection, MOST_VERSIONS_WATCHED)) if v.bundle == rules.bundle]
        fresh = load_audits(connection, rules, rules.bundle or "") if watched else []
        oldest = rules.now - timedelta(days=rules.policy.window_days)
        found = issuing.contradictions(
            [v for v in watched if v.created_at >= oldest], fresh, rules, _restarts(connection)
        )

    def revoke(connection: Connection, contradiction: issuing.Contradiction) -> None:
        # Waits for every batch that is settling claims under these versions, so that none is missed below.
        lock(connection, TAU_LOCK)
        version_id, group, track, audit_id = contradiction
        note = f"Audits contradict the {track.replace('_', ' ')} certificate of tau version {version_id} for {group}."
        # Later versions rest on much the same evidence, so they fall with it.
        fallen = connection.scalars(sa.select(tau_versions.c.id).where(tau_versions.c.id >= version_id)).all()
        row = {
            "certificate_group": group,
            "track": track,
            "at": rules.now,
            "first_valid_audit": audit_id + 1,
            "note": note,
        }
        connection.execute(
            insert(connection, revocations).on_conflict_do_nothing(), [row | {"tau_version_id": i} for i in fallen]
        )
        settled = (claims.c.decided_under >= version_id, claims.c.certificate_group == group)
        connection.execute(claims.update().where(*settled).values(due_at=rules.now))
        log_activity(connection, "cropclaim", "revoke", note)
        log.warning("%s", note)

    for contradiction in found:
        db.transact(partial(revoke, contradiction=contradiction))
    if found:
        refresh_due(db)
    return found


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
            raise BadInput("There is no `tau set` to roll back.")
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
    base = rules.version or issuing.issue([], rules, {}, author)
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
    certificates = [
        c
        if (tau := version.tau_of(c)) is None
        else c.model_copy(update=issuing.estimates([a for a in evidence if a.group == c.group], tau))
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
        f"version {version.id}: {certified} groups certified{ceiling}. {version.note}".strip(),
    )
    return version


def _restarts(connection: Connection) -> Restarts:
    keys = revocations.c["certificate_group", "track"]
    latest = sa.select(*keys, sa.func.max(revocations.c.tau_version_id), sa.func.max(revocations.c.first_valid_audit))
    return {(row[0], row[1]): (row[2], row[3]) for row in connection.execute(latest.group_by(*keys))}
