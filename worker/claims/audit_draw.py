"""Draws claims for blind audit. Each gets one draw, when it is first complete, whatever its score."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.tables.governance import audits, bundles
from worker.claims.context import ClaimContext
from worker.claims.queries import audits_by_claim
from worker.db.bulk import insert_each
from worker.policy.rules import perils_key

# Nobody can foresee it, so nobody can time a claim to dodge an audit.
chance: random.Random = random.SystemRandom()


def awaits_draw(context: ClaimContext) -> bool:
    """Whether the claim has its draw now. A lone photo is not a claim yet."""
    facts = context.facts
    return not context.claim.drawn_at and facts.complete and not facts.stands_alone and context.score is not None


def draw_audits(connection: Connection, contexts: Sequence[ClaimContext]) -> Sequence[ClaimContext]:
    """Stores an audit for each claim that is drawn, and returns all the contexts with those audits in them."""
    drawn = [context for context in contexts if awaits_draw(context) and context.rules.draws_audit(chance)]
    if not drawn:
        return contexts
    insert_each(connection, audits, [_new_audit(connection, context) for context in drawn])
    audit_of = audits_by_claim(connection, [context.claim.id for context in drawn])
    return [
        replace(context, audit=audit_of[context.claim.id]) if context.claim.id in audit_of else context
        for context in contexts
    ]


def _new_audit(connection: Connection, context: ClaimContext) -> dict[str, Any]:
    rules = context.rules
    return {
        "claim_id": context.claim.id,
        "drawn_at": rules.now,
        "share": rules.audit_share,
        "bundle": "" if _may_have_trained_its_bundle(connection, context) else context.bundle,
        "score": context.score,
        "covered_score": context.covered_score,
        "uncovered_perils": perils_key(context.terms.uncovered_perils),
        "crop": context.crop,
        "single_photo": context.single_photo,
        "region": context.claim.region or "",
    }


def _may_have_trained_its_bundle(connection: Connection, context: ClaimContext) -> bool:
    """Whether the claim was assessed before its bundle existed. Such a claim cannot certify that bundle."""
    if not context.by_people:
        return False
    later = (bundles.c.name == context.bundle, bundles.c.registered_at > context.by_people[0].at)
    return bool(connection.scalar(sa.select(sa.exists().where(*later))))
