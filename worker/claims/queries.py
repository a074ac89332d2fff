"""Loads and locks claims, many at a time."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import NotFound
from schemas.labels import CONCLUSIVE, Finding, PaymentState
from schemas.rows import AppealRow, AssessmentRow, AuditRow, ClaimRow, PaymentDecisionRow, QueueRow
from schemas.tables.claims import appeals, assessments, claim_links, claims, retractions, review_queue
from schemas.tables.governance import audit_releases, audits
from schemas.tables.ledger import copies, decisions, manifest_rows, photos
from schemas.tables.payments import payment_decisions, payments, returns
from worker.claims.context import ClaimContext
from worker.claims.records import ClaimPhoto, ListedRow
from worker.claims.relations import load_relations
from worker.claims.settlement import Transfer
from worker.db.database import TAU_LOCK, Query, execute_for, in_values, lock
from worker.db.photo_queries import IS_STORED, PHOTOS_WITH_DECISION, is_usable
from worker.db.rows import fetch_all, fetch_for, select_row
from worker.policy.current import active_rules
from worker.policy.rules import ActiveRules

OfClaim = TypeVar("OfClaim", ClaimPhoto, ListedRow, AssessmentRow, AppealRow)

_other = photos.alias("other")
_has_copy_in_another_claim = sa.exists().where(
    copies.c.photo_id == photos.c.id, _other.c.id == copies.c.other_id, _other.c.claim_id != photos.c.claim_id
)
CLAIM_PHOTOS = (
    select_row(
        ClaimPhoto,
        photos,
        decisions,
        bundle=decisions.c.bundle,
        reused=_has_copy_in_another_claim,
        is_usable=is_usable(),
        is_stored=IS_STORED,
        sha256=decisions.c.sha256,
    )
    .select_from(PHOTOS_WITH_DECISION)
    .order_by(photos.c.id)
)
NOT_RETRACTED = ~sa.exists().where(retractions.c.assessment_id == assessments.c.id)
IS_RELEASED = sa.exists().where(audit_releases.c.claim_id == audits.c.claim_id)
# The claim that a claim's payments count towards: the one that it was merged into, or else itself.
SURVIVOR = sa.func.coalesce(claims.c.merged_into, claims.c.id)
NOT_RETURNED = ~sa.exists().where(returns.c.reference == payments.c.reference)
UNRETRACTED_ASSESSMENTS = sa.select(assessments).where(NOT_RETRACTED).order_by(assessments.c.id)
CLAIMS = sa.select(claims).order_by(claims.c.id)
# In order of id, so that two writers do not wait for each other.
LOCKED_CLAIMS = sa.select(claims.c.id).order_by(claims.c.id).with_for_update(key_share=True)
LISTED_ROWS = select_row(ListedRow, manifest_rows)
APPEALS = sa.select(appeals).order_by(appeals.c.id)
QUEUE_ROWS = sa.select(review_queue)
AUDITS = sa.select(audits).where(~IS_RELEASED)
PAYMENT_DECISIONS = sa.select(payment_decisions).order_by(payment_decisions.c.id)
# Each with the claim that it counts towards.
TRANSFERS = (
    sa.select(SURVIVOR, *payments.c["amount", "share", "currency"])
    .select_from(payments.join(claims))
    .where(NOT_RETURNED)
)
OWN_TRANSFERS = TRANSFERS.where(claims.c.merged_into.is_(None))


def lock_claims(connection: Connection, ids: Collection[int]) -> None:
    """Locks claims until the transaction ends. Whoever changes a claim or its photos does this first."""
    lock(connection, TAU_LOCK, shared=True)
    execute_for(connection, LOCKED_CLAIMS, claims.c.id, ids).all()


def load_claims(connection: Connection, ids: Collection[int]) -> list[ClaimRow]:
    return fetch_for(connection, ClaimRow, CLAIMS, claims.c.id, ids)


def load_claim(connection: Connection, claim_id: int) -> ClaimRow:
    if not (found := load_claims(connection, [claim_id])):
        raise NotFound(f"There is no claim {claim_id}.")
    return found[0]


def load_context(connection: Connection, claim_id: int) -> ClaimContext:
    return load_contexts(connection, [load_claim(connection, claim_id)], active_rules(connection))[0]


def lock_context(connection: Connection, claim_id: int) -> ClaimContext:
    """Locks a claim, and loads it as it then is."""
    lock_claims(connection, [claim_id])
    return load_context(connection, claim_id)


def load_contexts(connection: Connection, found: Sequence[ClaimRow], rules: ActiveRules) -> list[ClaimContext]:
    ids = [claim.id for claim in found]

    def by_claim(kind: type[OfClaim], table: sa.Table, query: Query) -> dict[int, list[OfClaim]]:
        grouped = defaultdict(list)
        for row in fetch_for(connection, kind, query, table.c.claim_id, ids):
            grouped[row.claim_id].append(row)
        return grouped

    photos_of = by_claim(ClaimPhoto, photos, CLAIM_PHOTOS)
    rows_of = by_claim(ListedRow, manifest_rows, LISTED_ROWS)
    assessments_of = by_claim(AssessmentRow, assessments, UNRETRACTED_ASSESSMENTS)
    appeals_of = by_claim(AppealRow, appeals, APPEALS)
    queue_row_of = {
        row.claim_id: row for row in fetch_for(connection, QueueRow, QUEUE_ROWS, review_queue.c.claim_id, ids)
    }
    audit_of = audits_by_claim(connection, ids)
    # Another claim on its plot matters only to a claim that could be paid.
    payable = {claim.id for claim in found if assessments_of[claim.id] or rules.fast_tracks}
    relations_of, transfers_of = load_relations(connection, found, payable), _transfers(connection, ids)
    decision_of = {
        row.claim_id: row
        for row in fetch_for(connection, PaymentDecisionRow, PAYMENT_DECISIONS, payment_decisions.c.claim_id, ids)
    }
    return [
        ClaimContext(
            rules=rules,
            claim=claim,
            all_photos=photos_of[claim.id],
            manifest_rows=rows_of[claim.id],
            assessments=assessments_of[claim.id],
            appeals=appeals_of[claim.id],
            audit=audit_of.get(claim.id),
            queued=queue_row_of.get(claim.id),
            relations=relations_of[claim.id],
            transfers=transfers_of[claim.id],
            payment_decision=decision_of.get(claim.id),
        )
        for claim in found
    ]


def _transfers(connection: Connection, ids: Collection[int]) -> dict[int, list[Transfer]]:
    """The payments that count towards each claim."""
    transfers = defaultdict(list)
    for query, column in ((OWN_TRANSFERS, claims.c.id), (TRANSFERS, claims.c.merged_into)):
        for claim_id, amount, share, currency in execute_for(connection, query, column, ids):
            transfers[claim_id].append(Transfer(amount, share, currency))
    return transfers


def claims_with_history(connection: Connection, ids: Collection[int]) -> set[int]:
    """Those of these claims that a person has assessed, appealed or decided on, or that are linked to another."""
    tables = (assessments, appeals, payment_decisions, claim_links)
    found = (sa.select(table.c.claim_id).where(in_values(connection, table.c.claim_id, ids)) for table in tables)
    return set(connection.scalars(sa.union(*found))) if ids else set()


def audits_by_claim(connection: Connection, claim_ids: Collection[int]) -> dict[int, AuditRow]:
    return {audit.claim_id: audit for audit in fetch_for(connection, AuditRow, AUDITS, audits.c.claim_id, claim_ids)}


def audit_answers(connection: Connection, claim_ids: Query) -> dict[int, AssessmentRow]:
    """The label of each of these claims' audits, which is its first conclusive blind answer.

    One that found damage counts even if it was undone: its author may have seen by then that it was a miss.
    """
    blind = (assessments.c.blind, assessments.c.finding.in_(CONCLUSIVE), assessments.c.claim_id.in_(claim_ids))
    counts = NOT_RETRACTED | (assessments.c.finding == Finding.DAMAGED)
    answers = fetch_all(
        connection, AssessmentRow, sa.select(assessments).where(*blind, counts).order_by(assessments.c.id)
    )
    return {answer.claim_id: answer for answer in reversed(answers)}


def claims_with_copies(connection: Connection, photo_ids: Collection[int]) -> set[int]:
    """The claims that hold a copy of any of these photos, and the held claims that hold a copy of such a copy."""

    def holders(ids: Collection[int]) -> Query:
        of_these = in_values(connection, copies.c.photo_id, ids)
        return sa.select(photos.c.id, photos.c.claim_id).join(copies, copies.c.other_id == photos.c.id).where(of_these)

    direct = {row.id: row.claim_id for row in connection.execute(holders(photo_ids))}
    held = holders(direct).join(claims, claims.c.id == photos.c.claim_id).where(claims.c.payment == PaymentState.HELD)
    return {*direct.values(), *(row.claim_id for row in (connection.execute(held) if direct else ()))}
