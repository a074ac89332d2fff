"""Records answers, undoes the last one, and takes appeals. History only grows."""

from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import BadInput, Conflict, Forbidden, NotFound
from schemas.labels import CONCLUSIVE, ClaimStatus, Finding, Task
from schemas.reasons import Reason
from schemas.review import Assessment, NewAssessment
from schemas.rows import AssessmentRow
from schemas.tables.claims import appeals, assessments, claims, notes, retractions, review_queue, viewings
from schemas.tables.payments import payments
from worker import clock
from worker.auth.roles import Right, User
from worker.calibration.versions import revoke_contradicted
from worker.claims import audit_draw, refresh
from worker.claims.context import ClaimContext
from worker.claims.derived import queue_columns
from worker.claims.queries import NOT_RETRACTED, load_context, lock_context
from worker.claims.series import HIGHEST_TAU, audit_score
from worker.db.activity import log_activity
from worker.db.database import Database
from worker.db.rows import fetch_first, select_row
from worker.review import queue

GATHERING = (Reason.MONITORING, Reason.LATER_PHOTOS)
UNDO_WITHIN = timedelta(hours=12)


def has_seen_model(connection: Connection, user: User, claim_id: int) -> bool:
    seen = sa.exists().where(viewings.c.claim_id == claim_id, viewings.c.user_id == user.id)
    return bool(connection.scalar(sa.select(seen)))


def take_claim(connection: Connection, user: User, claim_id: int) -> None:
    """Locks a claim for review, or renews its lock."""
    _open_for_review(connection, user, lock_context(connection, claim_id))
    queue.take(connection, user, claim_id)


def _open_for_review(connection: Connection, user: User, context: ClaimContext) -> ClaimContext:
    """Queues a claim whose photos are only gathering, for as long as this person holds it."""
    claim = context.claim
    if context.queued or claim.reason not in GATHERING or not context.scored:
        return context
    row = queue_columns(context, Task.REVIEW, Reason.OPENED)._asdict()
    connection.execute(review_queue.insert().values(claim_id=claim.id, **row))
    queue.take(connection, user, claim.id)
    refresh.refresh_claims(connection, [claim.id])
    return load_context(connection, claim.id)


def assess(connection: Connection, user: User, claim_id: int, answer: NewAssessment) -> Assessment:
    context = _open_for_review(connection, user, lock_context(connection, claim_id))
    queue.check_may_assess(connection, user, claim_id)
    assert context.queued is not None
    if answer.evidence != context.evidence or context.facts.waiting:
        raise Conflict("A photo or a flag arrived while you were reviewing. Look at the claim again.")
    # A day's grace, since it is already tomorrow in much of the world.
    if answer.loss_date and answer.loss_date > clock.now().date() + timedelta(days=1):
        raise BadInput("The date of the loss is in the future.")
    photo_ids = [photo.id for photo in context.photos]
    if strangers := sorted(answer.photos.keys() - set(photo_ids)):
        raise BadInput(f"Photo {strangers[0]} is not in this claim.")
    if any(label.finding == Finding.ESCALATE for label in answer.photos.values()):
        raise BadInput("Only a whole claim can be escalated.")
    if answer.finding == Finding.HEALTHY and any(label.finding == Finding.DAMAGED for label in answer.photos.values()):
        raise BadInput("A claim with a photo labelled damaged cannot be healthy.")

    suggested, task = context.suggestion, context.queued.task
    is_first = task in (Task.REVIEW, Task.AUDIT) and not context.facts.answers and answer.finding in CONCLUSIVE
    drawn = is_first and audit_draw.chance.random() < context.rules.policy.second_opinion_share
    blind = context.audit_pending and not has_seen_model(connection, user, claim_id)
    # The audit of an assessed claim goes to someone who is not blind only as a last resort.
    is_last_resort = context.claim.status == ClaimStatus.ASSESSED
    could_not_be_blind = (
        context.audit_pending and not blind and (is_last_resort or not queue.anyone_is_blind(connection, claim_id))
    )
    stored = assessments.insert().values(
        claim_id=claim_id,
        user_id=user.id,
        at=clock.now(),
        task=task,
        blind=blind,
        ends_audit=could_not_be_blind and answer.finding in CONCLUSIVE,
        loss_reported=context.claim.loss_reported,
        appeal_id=context.open_appeal and context.open_appeal.id,
        wants_second_opinion=drawn and _has_colleague(connection, user),
        photo_labels={str(photo): label.model_dump(mode="json") for photo, label in answer.photos.items()},
        photo_ids=photo_ids,
        model_finding=suggested and suggested.label.finding,
        model_cause=suggested and suggested.label.cause,
        model_confidence=suggested.confidence if suggested and context.worst else None,
        **answer.model_dump(exclude={"note", "photos"}),
    )
    assessment = Assessment(**connection.execute(stored.returning(assessments)).mappings().one())
    if answer.note:
        connection.execute(notes.insert().values(claim_id=claim_id, assessment_id=assessment.id, text=answer.note))
    connection.execute(review_queue.update().where(review_queue.c.claim_id == claim_id).values(queue.UNLOCKED))
    refresh.refresh_claims(connection, [claim_id])
    log_activity(connection, user.name, "assess", f"claim #{claim_id}: {answer.finding}")
    return assessment


def heed_miss(db: Database, answer: Assessment) -> None:
    """After an answer is stored: if it is an audit that a tau could have missed, tests the certificates at once."""
    if not (answer.blind and answer.finding == Finding.DAMAGED):
        return
    with db.read() as connection:
        context = load_context(connection, answer.claim_id)
    if context.scored and audit_score(context.in_order) < HIGHEST_TAU and not context.facts.barred:
        revoke_contradicted(db)


class LastAnswer(NamedTuple):
    id: int
    finding: Finding
    claim: str


def last_answer(connection: Connection, user: User) -> LastAnswer | None:
    """The answer that this person could undo."""
    latest = sa.select(sa.func.max(assessments.c.id)).where(assessments.c.user_id == user.id).scalar_subquery()
    named = select_row(LastAnswer, assessments, claim=claims.c.name).select_from(assessments.join(claims))
    recent = named.where(assessments.c.id == latest, NOT_RETRACTED, assessments.c.at > clock.now() - UNDO_WITHIN)
    return fetch_first(connection, LastAnswer, recent)


def undo(connection: Connection, user: User, assessment_id: int) -> int:
    """Takes the answer back and locks its claim for the same person again. Returns the claim."""
    user.require(Right.REVIEW)
    found = fetch_first(connection, AssessmentRow, sa.select(assessments).where(assessments.c.id == assessment_id))
    if not found:
        raise NotFound(f"There is no assessment {assessment_id}.")
    if found.user_id != user.id:
        raise Forbidden("Only the person who gave an answer can undo it.")
    context = lock_context(connection, found.claim_id)
    if assessment_id not in [assessment.id for assessment in context.assessments]:
        return found.claim_id
    if not (last := last_answer(connection, user)) or last.id != assessment_id:
        raise Conflict("Only your last answer can be undone, within 12 hours. Appeal the claim instead.")
    paid = connection.scalar(
        sa.select(sa.exists().where(payments.c.claim_id == found.claim_id, payments.c.assessment_id == assessment_id))
    )
    if paid or context.claim.erased or context.assessments[-1].id != assessment_id or context.open_appeal:
        raise Conflict("The claim has moved on since that answer, so it can no longer be undone.")
    connection.execute(retractions.insert().values(assessment_id=assessment_id, at=clock.now()))
    refresh.refresh_claims(connection, [found.claim_id])
    with suppress(Conflict, Forbidden):
        queue.take(connection, user, found.claim_id)
    log_activity(connection, user.name, "undo", f"claim #{found.claim_id}")
    return found.claim_id


def may_be_appealed(status: ClaimStatus, has_assessment: bool) -> bool:
    return has_assessment or status in (ClaimStatus.NO_DAMAGE_FOUND, ClaimStatus.RETAKE)


def appeal(connection: Connection, user: User, claim_id: int, reason: str) -> int:
    user.require(Right.REVIEW)
    context = lock_context(connection, claim_id)
    if not may_be_appealed(context.claim.status, context.claim.assessment_id is not None) or context.claim.erased:
        raise Conflict("This claim has no result to appeal.")
    lodged = appeals.insert().values(claim_id=claim_id, user_id=user.id, at=clock.now())
    appeal_id: int = connection.execute(lodged.returning(appeals.c.id)).scalar_one()
    connection.execute(notes.insert().values(claim_id=claim_id, appeal_id=appeal_id, text=reason))
    refresh.refresh_claims(connection, [claim_id])
    log_activity(connection, user.name, "appeal", f"claim #{claim_id}")
    return appeal_id


def _has_colleague(connection: Connection, user: User) -> bool:
    """Whether anyone could give a second opinion."""
    return bool(connection.scalar(sa.select(sa.exists().where(*queue.IS_REVIEWER, queue.colleagues.c.id != user.id))))
