"""Brings claims, their flags and the review queue in line with the facts. Nothing else writes those."""

import logging
import random
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from types import SimpleNamespace
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import UNSETTLED, Finding, PhotoState, Task
from schemas.reasons import Reason
from schemas.tables.claims import assessments, claim_events, claims, review_queue
from schemas.tables.governance import audits, bundles
from schemas.tables.ledger import SCORED_AGAIN, copies, photos
from worker import clock
from worker.claims.context import AUDIT_LIFE, ClaimContext, load_claims, load_contexts
from worker.claims.status import ClaimState, claim_status
from worker.db.bulk import insert_each, update_each
from worker.db.database import Database, Record, in_values
from worker.policy.current import active_rules
from worker.policy.rules import ActiveRules, perils_key

log = logging.getLogger(__name__)

# Nobody can foresee it, so nobody can time a claim to dodge an audit.
chance: random.Random = random.SystemRandom()
LARGE_CLAIM, LARGE_CLAIM_PAUSE = 500, timedelta(seconds=30)
Rows = list[dict[str, Any]]


def refresh_claims(connection: Connection, ids: Collection[int]) -> None:
    if not ids:
        return
    locked = load_claims(connection, ids, lock=True)
    # Read after the locks are held: a revocation that committed while we waited must count.
    rules = active_rules(connection)
    changes = _Changes(connection)
    due = [claim for claim in locked if not claim.erased and not _can_wait(connection, claim, rules.now)]
    contexts = load_contexts(connection, due, rules)
    if outdated := [photo.id for context in contexts for photo in context.scored_as_another_crop]:
        connection.execute(photos.update().where(in_values(connection, photos.c.id, outdated)).values(SCORED_AGAIN))
        contexts = load_contexts(connection, due, rules)
    for context in contexts:
        _draw_for_audit(context, changes)
        result = claim_status(context.facts)
        _update_claim(context, result, changes)
        _update_queue(context, result, changes)
    changes.write()


def refresh_due(db: Database) -> int:
    """Judges again the claims that time, a new certificate or a new policy may have changed."""
    started, done = clock.now(), 0

    def some(connection: Connection) -> int:
        ids = connection.scalars(sa.select(claims.c.id).where(claims.c.due_at <= started).limit(500)).all()
        load_claims(connection, ids, lock=True)
        connection.execute(claims.update().where(in_values(connection, claims.c.id, ids)).values(due_at=None))
        refresh_claims(connection, ids)
        return len(ids)

    while count := db.transact(some):
        done += count
    return done


def claims_with_copies(connection: Connection, photo_ids: Collection[int]) -> set[int]:
    """The claims that hold a copy of any of these photos."""
    holders = sa.select(photos.c.claim_id).join(copies, copies.c.other_id == photos.c.id)
    return set(connection.scalars(holders.where(in_values(connection, copies.c.photo_id, photo_ids))))


def _can_wait(connection: Connection, claim: Record, now: datetime) -> bool:
    """Reloading a huge claim for each batch of its photos would take quadratic time. Its last batch never waits."""
    if claim.photos <= LARGE_CLAIM or claim.status not in UNSETTLED:
        return False
    waiting = sa.exists().where(photos.c.claim_id == claim.id, photos.c.state == PhotoState.WAITING)
    return bool(now < claim.refreshed_at + LARGE_CLAIM_PAUSE and connection.scalar(sa.select(waiting)))


class _Changes:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.added: dict[sa.Table, Rows] = defaultdict(list)
        self.updated: dict[sa.Table, Rows] = defaultdict(list)
        self.unqueued: list[int] = []

    def write(self) -> None:
        connection = self.connection
        if self.unqueued:
            connection.execute(
                review_queue.delete().where(in_values(connection, review_queue.c.claim_id, self.unqueued))
            )
        for table, rows in self.added.items():
            insert_each(connection, table, rows)
        for table, rows in self.updated.items():
            update_each(connection, table, rows, "claim_id" if table is review_queue else "id")


def _draw_for_audit(context: ClaimContext, changes: _Changes) -> None:
    """Each claim gets one draw, when it is first complete, whatever its score. Lone photos are not claims yet."""
    claim, rules, facts = context.claim, context.rules, context.facts
    if claim.drawn_at or not facts.complete or facts.stands_alone or context.score is None:
        return
    claim.drawn_at = rules.now
    if not rules.draws_audit(chance):
        return
    audit = {
        "claim_id": claim.id,
        "drawn_at": rules.now,
        "share": rules.audit_share,
        "bundle": "" if _may_have_taught(changes.connection, context) else context.bundle,
        "score": context.score,
        "covered_score": context.covered_score,
        "uncovered_perils": perils_key(rules.policy.uncovered_perils),
        "crop": context.crop,
        "single_photo": context.single_photo,
        "region": claim.region or "",
    }
    changes.added[audits].append(audit)
    context.audit = SimpleNamespace(**audit)
    del context.audit_pending, context.facts


def _may_have_taught(connection: Connection, context: ClaimContext) -> bool:
    """A claim that was assessed before its bundle existed may have trained it, and so cannot certify it."""
    if not context.by_people:
        return False
    later = (bundles.c.name == context.bundle, bundles.c.registered_at > context.by_people[0].at)
    return bool(connection.scalar(sa.select(sa.exists().where(*later))))


def _update_claim(context: ClaimContext, result: ClaimState, changes: _Changes) -> None:
    claim, rules = context.claim, context.rules
    values = {
        "status": result.status.value,
        "reason": result.reason.value,
        "photos": len(context.photos),
        "score": context.score,
        "crop": context.crop or None,
        "flags": " ".join(context.claim_flags),
        "evidence": context.evidence,
        "blind": context.audit_pending,
        "assessment_id": result.assessment_id,
    } | _machine_settlement(context, result, changes.connection)
    changed = any(getattr(claim, name) != value for name, value in values.items())
    changes.updated[claims].append(
        values
        | {"id": claim.id, "drawn_at": claim.drawn_at, "due_at": _next_look(context), "refreshed_at": rules.now}
        | {"feed_position": None if changed else claim.feed_position}
    )
    if (claim.status, claim.reason) != (result.status, result.reason):
        event = {name: values[name] for name in ("status", "reason", "score", "certificate_group")}
        changes.added[claim_events].append(
            event | {"claim_id": claim.id, "at": rules.now, "tau_version_id": values["decided_under"]}
        )
        log.debug("Claim is %s: %s", result.status, result.reason, extra={"claim_id": claim.id})
    for photo in context.photos:
        if (flags := " ".join(context.flags[photo.id])) != photo.flags:
            changes.updated[photos].append({"id": photo.id, "flags": flags})


def _machine_settlement(context: ClaimContext, result: ClaimState, connection: Connection) -> dict[str, Any]:
    """The certificate under which the machine settled the claim, kept so that revoking it finds the claim."""
    claim, rules = context.claim, context.rules
    if result.reason == context.facts.settled_by_machine:
        return {name: getattr(claim, name) for name in ("decided_under", "certificate_group", "assessment_id")}
    if result.reason not in (Reason.CLEARED, Reason.FAST_TRACK) or not rules.version:
        return {"decided_under": None, "certificate_group": None}
    settlement = {"decided_under": rules.version.id, "certificate_group": str(context.group)}
    if result.reason == Reason.FAST_TRACK:
        settlement["assessment_id"] = _confirm_damage(context, rules, connection)
    return settlement


def _confirm_damage(context: ClaimContext, rules: ActiveRules, connection: Connection) -> int:
    worst = context.worst
    assert worst is not None
    confirmation = assessments.insert().values(
        claim_id=context.claim.id,
        at=rules.now,
        task=Reason.FAST_TRACK,
        blind=False,
        evidence=context.evidence,
        finding=Finding.DAMAGED,
        crop=worst.crop,
        cause=worst.condition,
        stage=worst.stage,
        extent=worst.extent,
        photo_labels={},
        photo_ids=[photo.id for photo in context.photos],
    )
    return int(connection.execute(confirmation.returning(assessments.c.id)).scalar_one())


def _next_look(context: ClaimContext) -> datetime | None:
    audit_ends = context.audit.drawn_at + AUDIT_LIFE if context.audit and context.audit_pending else None
    moments: Sequence[datetime | None] = (context.quiet_at if context.photos else None, audit_ends)
    return min((moment for moment in moments if moment and moment > context.rules.now), default=None)


def _update_queue(context: ClaimContext, result: ClaimState, changes: _Changes) -> None:
    claim, queued, rules = context.claim, context.queued, context.rules
    if result.task is None:
        changes.unqueued.extend([claim.id] if queued else [])
        return
    # A blind claim's place in the queue, and the filters that find it, owe nothing to the model.
    blind = context.audit_pending
    row: dict[str, Any] = {
        "task": result.task.value,
        "reason": (Reason.AUDIT if result.task == Task.AUDIT else result.reason).value,
        "queued_at": rules.now,
        "deadline": rules.now.date() + timedelta(days=rules.policy.review_days),
        "rank": chance.random() if blind else 1 - context.likely_loss,
        "ready": not context.facts.waiting,
        "region": claim.region or "",
        "crop": (claim.insured_crop or "") if blind else context.crop,
    }
    if queued and queued.task == result.task:
        kept = ("queued_at", "deadline", "rank") if blind and claim.blind else ("queued_at", "deadline")
        row |= {name: getattr(queued, name) for name in kept}
    if not queued:
        changes.added[review_queue].append(row | {"claim_id": claim.id})
    elif any(getattr(queued, name) != value for name, value in row.items()):
        changes.updated[review_queue].append(row | {"claim_id": claim.id})
