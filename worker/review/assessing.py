"""Takes a claim for review, and records the answer. History only grows."""

from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import BadFields, BadInput, Conflict, Forbidden
from schemas.labels import CONCLUSIVE, ClaimStatus, Finding, Task
from schemas.reasons import Reason
from schemas.review import Assessment, NewAssessment
from schemas.tables.claims import UNLOCKED, assessments, notes, review_queue, viewings
from worker import clock
from worker.auth.roles import User
from worker.calibration.versions import revoke_contradicted
from worker.claims import audit_draw, refresh
from worker.claims.context import ClaimContext
from worker.claims.derived import queue_columns
from worker.claims.queries import load_context, lock_context
from worker.claims.series import HIGHEST_TAU, audit_score
from worker.db.activity import log_activity
from worker.db.database import Database
from worker.review import queue

GATHERING = (Reason.MONITORING, Reason.LATER_PHOTOS)


def has_seen_model(connection: Connection, user: User, claim_id: int) -> bool:
    seen = sa.exists().where(viewings.c.claim_id == claim_id, viewings.c.user_id == user.id)
    return bool(connection.scalar(sa.select(seen)))


def take_claim(connection: Connection, user: User, claim_id: int) -> None:
    """Locks a claim for review, or renews its lock."""
    _open_for_review(connection, user, lock_context(connection, claim_id))
    queue.take(connection, user, claim_id)


def why_not_takeable(connection: Connection, user: User, context: ClaimContext) -> str | None:
    """Why `take_claim` and an answer would be refused, if they would."""
    if context.facts.waiting:
        return "Its newest photos are still being scored."
    if _is_gathering(context):
        return None
    try:
        queue.check_may_assess(connection, user, context.claim.id, context.queued)
    except (Conflict, Forbidden) as refusal:
        return str(refusal)
    return None


def _is_gathering(context: ClaimContext) -> bool:
    return not context.queued and context.claim.reason in GATHERING and bool(context.scored)


def _open_for_review(connection: Connection, user: User, context: ClaimContext) -> ClaimContext:
    """Queues a claim whose photos are only gathering, for as long as this person holds it."""
    claim = context.claim
    if not _is_gathering(context):
        return context
    row = queue_columns(context, Task.REVIEW, Reason.OPENED)._asdict()
    connection.execute(review_queue.insert().values(claim_id=claim.id, **row))
    queue.take(connection, user, claim.id)
    refresh.refresh_claims(connection, [claim.id])
    return load_context(connection, claim.id)


def assess(connection: Connection, user: User, claim_id: int, answer: NewAssessment) -> Assessment:
    context = _open_for_review(connection, user, lock_context(connection, claim_id))
    queue.check_may_assess(connection, user, claim_id, queue.locked_row(connection, claim_id))
    assert context.queued is not None
    if answer.evidence != context.evidence or context.facts.waiting:
        raise Conflict("A photo or a flag arrived while you were reviewing. Look at the claim again.")
    # A day's grace, since it is already tomorrow in much of the world.
    if answer.loss_date and answer.loss_date > clock.now().date() + timedelta(days=1):
        raise BadFields({"loss_date": "the date of the loss is in the future"})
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
    connection.execute(review_queue.update().where(review_queue.c.claim_id == claim_id).values(UNLOCKED))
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


def _has_colleague(connection: Connection, user: User) -> bool:
    """Whether anyone could give a second opinion."""
    return bool(connection.scalar(sa.select(sa.exists().where(*queue.IS_REVIEWER, queue.colleagues.c.id != user.id))))
