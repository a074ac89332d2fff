"""Brings claims, their flags and the review queue in line with the facts. Nothing else writes those."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

import sqlalchemy as sa
from more_itertools import chunked
from sqlalchemy import Connection

from schemas.errors import CropclaimError, Unavailable
from schemas.labels import UNSETTLED, Finding, PhotoState
from schemas.reasons import Reason
from schemas.rows import AssessmentRow, ClaimRow
from schemas.tables.claims import assessments, claim_events, claims, review_queue
from schemas.tables.ledger import SCORED_AGAIN, photos
from worker import clock
from worker.claims import audit_draw
from worker.claims.context import ClaimContext
from worker.claims.derived import derived_columns, next_refresh, queue_columns, with_account
from worker.claims.queries import load_claims, load_contexts, lock_claims
from worker.claims.requests import open_retakes, photo_due
from worker.claims.status import ClaimState, claim_status
from worker.db.bulk import insert_each, update_each
from worker.db.database import Database, in_values
from worker.db.rows import fetch_all
from worker.policy.current import active_rules
from worker.policy.programme import mark_due

log = logging.getLogger(__name__)

LARGE_CLAIM, LARGE_CLAIM_PAUSE = 500, timedelta(seconds=30)
CLAIMS_A_TRANSACTION = 500


class BrokenClaim(CropclaimError):
    pass


def refresh_claims(connection: Connection, ids: Collection[int]) -> None:
    """Works out these claims' status anew, in the caller's transaction."""
    if not ids:
        return
    lock_claims(connection, ids)
    # Read after the locks are held: a revocation that committed while we waited must count.
    rules = active_rules(connection)
    kept = (claim for claim in load_claims(connection, ids) if not claim.erased)
    due = [claim for claim in kept if not _can_wait(connection, claim, rules.now)]
    contexts = load_contexts(connection, due, rules)
    if outdated := [photo.id for context in contexts for photo in context.scored_as_another_crop]:
        connection.execute(photos.update().where(in_values(connection, photos.c.id, outdated)).values(SCORED_AGAIN))
        contexts = load_contexts(connection, due, rules)
    writes = _Writes(connection)
    for context in audit_draw.draw_audits(connection, contexts):
        state = claim_status(context.facts)
        writes.update_claim(context, state)
        writes.update_flags(context)
        writes.update_queue(context, state)
    writes.flush()


def refresh_due(db: Database) -> int:
    """Refreshes the claims that time, a new certificate or a new policy may have changed, and counts them.

    A claim that cannot be refreshed holds up no other. It stays due, and is reported at the end.
    """
    with db.read() as connection:
        due = list(connection.scalars(sa.select(claims.c.id).where(claims.c.due_at <= clock.now())))
    # When a season ends, the claims to learn from must not all come from the first region that was enrolled.
    audit_draw.chance.shuffle(due)
    broken = []
    for ids in chunked(due, CLAIMS_A_TRANSACTION):
        if not try_refresh(db, ids):
            broken += [claim_id for claim_id in ids if not try_refresh(db, [claim_id])]
    if broken:
        raise BrokenClaim(f"The status of claim #{broken[0]} cannot be worked out. The worker's log says why.")
    return len(due)


def catch_up(db: Database) -> None:
    """Does the settling job's work before a report or a batch. A broken claim is left for that job's alert."""
    with suppress(BrokenClaim):
        refresh_due(db)


def try_refresh(db: Database, ids: Sequence[int]) -> bool:
    """Refreshes claims in a transaction of their own. A fault other than an outage is logged, and gives False."""
    try:
        db.transact(partial(_refresh_as_due, ids=ids))
    except Unavailable:
        raise
    except Exception:
        log.exception("Refreshing %d claims failed", len(ids), extra={"claim_id": ids[0]})
        return False
    return True


def _refresh_as_due(connection: Connection, ids: Sequence[int]) -> None:
    lock_claims(connection, ids)
    connection.execute(claims.update().where(in_values(connection, claims.c.id, ids)).values(due_at=None))
    refresh_claims(connection, ids)


def _can_wait(connection: Connection, claim: ClaimRow, now: datetime) -> bool:
    """Whether a huge claim may skip this refresh. One for each batch of its photos would take quadratic time."""
    if claim.photos <= LARGE_CLAIM or claim.status not in UNSETTLED or not claim.refreshed_at:
        return False
    waiting = sa.exists().where(photos.c.claim_id == claim.id, photos.c.state == PhotoState.WAITING)
    return now < claim.refreshed_at + LARGE_CLAIM_PAUSE and bool(connection.scalar(sa.select(waiting)))


class _Writes:
    """Gathers the changes to many claims, to write them in a few statements."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.added: dict[sa.Table, list[dict[str, Any]]] = defaultdict(list)
        self.updated: dict[sa.Table, list[dict[str, Any]]] = defaultdict(list)
        self.unqueued: list[int] = []
        # Claims that may now be held for one that has changed.
        self.tied: set[int] = set()

    def update_claim(self, context: ClaimContext, state: ClaimState) -> None:
        claim, now, derived = context.claim, context.rules.now, derived_columns(context, state)
        if state.reason == Reason.FAST_TRACK and derived.assessment_id is None:
            confirmed = self._confirm_damage(context)
            context, derived = replace(context, assessments=[confirmed]), derived._replace(assessment_id=confirmed.id)
        values = with_account(derived, context)._asdict()
        # Lists tell more of a claim once it has had its draw.
        changed = claim.drawn_at == now or any(getattr(claim, name) != value for name, value in values.items())
        bookkeeping = {
            "id": claim.id,
            "drawn_at": claim.drawn_at,
            "for_learning": claim.for_learning,
            "watched": context.facts.warning
            and state.task is None
            and not any(one.losses for one in context.assessments),
            "photo_due": photo_due(context),
            "retakes": open_retakes(context, state) or None,
            "due_at": next_refresh(context),
            "refreshed_at": now,
            "feed_position": None if changed else claim.feed_position,
        }
        self.updated[claims].append(values | bookkeeping)
        if changed:
            self.tied |= {relation.other_id for relation in context.relations if relation.needs_ruling}
        if (claim.status, claim.reason) != (state.status, state.reason):
            event = {name: values[name] for name in ("status", "reason", "score", "certificate_group")}
            event |= {"claim_id": claim.id, "at": now, "tau_version_id": derived.decided_under}
            self.added[claim_events].append(event)
            log.debug("Claim is %s: %s", state.status, state.reason, extra={"claim_id": claim.id})

    def update_flags(self, context: ClaimContext) -> None:
        for photo in context.photos:
            if (flags := " ".join(context.flags[photo.id])) != photo.flags:
                self.updated[photos].append({"id": photo.id, "flags": flags})

    def update_queue(self, context: ClaimContext, state: ClaimState) -> None:
        claim_id, queued = context.claim.id, context.queued
        if state.task is None:
            if queued:
                self.unqueued.append(claim_id)
            return
        values = queue_columns(context, state.task, state.reason)._asdict()
        if not queued:
            self.added[review_queue].append(values | {"claim_id": claim_id})
        elif any(getattr(queued, name) != value for name, value in values.items()):
            self.updated[review_queue].append(values | {"claim_id": claim_id})

    def flush(self) -> None:
        connection = self.connection
        if self.unqueued:
            leaving = in_values(connection, review_queue.c.claim_id, self.unqueued)
            connection.execute(review_queue.delete().where(leaving))
        for table, rows in self.added.items():
            insert_each(connection, table, rows)
        for table, rows in self.updated.items():
            update_each(connection, table, rows, "claim_id" if table is review_queue else "id")
        if others := self.tied - {row["id"] for row in self.updated[claims]}:
            mark_due(connection, in_values(connection, claims.c.id, others), ~claims.c.erased)

    def _confirm_damage(self, context: ClaimContext) -> AssessmentRow:
        """Stores the fast track's assessment."""
        worst = context.worst
        assert worst is not None
        confirmation = assessments.insert().values(
            claim_id=context.claim.id,
            at=context.rules.now,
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
        return fetch_all(self.connection, AssessmentRow, confirmation.returning(assessments))[0]
