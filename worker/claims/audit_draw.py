"""Draws claims for blind audit. Each gets one draw, when it is first complete, whatever its score.

The first claims that are not drawn are picked for the model to learn from.
"""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.crops import crop_name
from schemas.labels import Flag
from schemas.tables.claims import claims
from schemas.tables.governance import audits
from worker.claims.context import ClaimContext
from worker.claims.queries import audits_by_claim
from worker.db.bulk import insert_each
from worker.db.database import count_by
from worker.policy.rules import perils_key

# Nobody can foresee it, so nobody can time a claim to dodge an audit.
chance: random.Random = random.SystemRandom()


def awaits_draw(context: ClaimContext) -> bool:
    """Whether the claim has its draw now. A lone photo is not a claim yet."""
    facts = context.facts
    return not context.claim.drawn_at and facts.complete and not facts.stands_alone and context.score is not None


def draw_audits(connection: Connection, contexts: Sequence[ClaimContext]) -> list[ClaimContext]:
    """Gives their draw to the claims that await it, and returns all the contexts as they then are."""
    if not (due := [context for context in contexts if awaits_draw(context)]):
        return list(contexts)
    audited = [context for context in due if context.rules.draws_audit(chance)]
    insert_each(connection, audits, list(map(_new_audit, audited)))
    audit_of = audits_by_claim(connection, [context.claim.id for context in audited])
    learning = _to_learn_from(connection, [context for context in due if context.claim.id not in audit_of])
    drawn = {
        one.claim.id: replace(
            one,
            audit=audit_of.get(one.claim.id),
            claim=one.claim._replace(drawn_at=one.rules.now, for_learning=one.claim.id in learning),
        )
        for one in due
    }
    return [drawn.get(context.claim.id, context) for context in contexts]


def _new_audit(context: ClaimContext) -> dict[str, Any]:
    rules = context.rules
    return {
        "claim_id": context.claim.id,
        "drawn_at": rules.now,
        "share": rules.audit_share,
        "ticket": chance.random(),
        # Another bundle may not raise the flag for another crop.
        "barred": context.facts.barred or bool(set(context.claim_flags) - {Flag.OTHER_CROP}),
        "bundle": context.bundle,
        "score": context.score,
        "covered_score": context.covered_score,
        "uncovered_perils": perils_key(context.terms.uncovered_perils),
        "crop": context.crop,
        "single_photo": context.single_photo,
        "region": context.claim.region or "",
    }


def _to_learn_from(connection: Connection, contexts: Sequence[ClaimContext]) -> set[int]:
    """Picks claims of each uncertified crop at random, until it has enough to learn from."""
    uncertified = [
        one for one in contexts if one.rules.policy.refit_claims and one.facts.tau is None and not one.by_people
    ]
    if not uncertified:
        return set()
    have: Counter[str] = Counter()
    for crop, number in count_by(connection, sa.select(claims.c.crop).where(claims.c.for_learning)).items():
        have[crop_name(crop or "")] += number
    picked = set()
    for context in chance.sample(uncertified, len(uncertified)):
        if have[context.group.crop] < 2 * (context.rules.policy.refit_claims or 0):
            have[context.group.crop] += 1
            picked.add(context.claim.id)
    return picked
