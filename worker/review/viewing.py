"""One claim as one person may see it. Every page and route that shows the model's answer gets it from here."""

import math
import posixpath
from collections import defaultdict

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import Forbidden, NotFound
from schemas.labels import Outcome, StorageState, Task
from schemas.review import ClaimDetail, Copy, Decision, Photo, Step
from schemas.tables.access import users
from schemas.tables.claims import claims, viewings
from schemas.tables.ledger import copies, decisions, photos
from worker.auth.roles import Right, User
from worker.claims.context import ClaimContext
from worker.claims.suggestion import Suggestion, impression
from worker.db.database import Database, Record, in_values, insert, records
from worker.reports.story import steps_of
from worker.review.assessing import context_of, has_seen_model
from worker.review.listing import claim_summaries, visible_flags

GONE = {
    StorageState.REPLACED: "A newer file has replaced it.",
    StorageState.REMOVED: "It was removed from storage.",
    StorageState.ERASED: "It was erased.",
}


def view_claim(db: Database, user: User, claim_id: int) -> ClaimDetail:
    with db.read() as connection:
        context = context_of(connection, claim_id)
        blind = context.claim.blind and not has_seen_model(connection, user, claim_id)
        detail = _detail(connection, context, user, blind)
    if not blind:
        _note_seen(db, user, context.claim)
    return detail


def photo_with_model(db: Database, user: User, photo_id: int) -> Record:
    """The photo's current decision, for whatever else would give the model's answer away."""
    query = sa.select(*photos.c["id", "claim_id"], *decisions.c["bundle", "embedding"]).where(photos.c.id == photo_id)
    with db.read() as connection:
        found = records(connection, query.join(decisions, decisions.c.id == photos.c.decision_id))
        if not found:
            raise NotFound(f"Photo {photo_id} has not been scored.")
        (claim,) = records(connection, sa.select(claims).where(claims.c.id == found[0].claim_id))
        if claim.blind and not has_seen_model(connection, user, claim.id):
            raise Forbidden("This claim is a blind audit.")
    _note_seen(db, user, claim)
    return found[0]


def _note_seen(db: Database, user: User, claim: Record) -> None:
    with db.write() as connection:
        connection.execute(
            insert(connection, viewings).values(claim_id=claim.id, user_id=user.id).on_conflict_do_nothing()
        )


def _detail(connection: Connection, context: ClaimContext, user: User, blind: bool) -> ClaimDetail:
    claim, queued = context.claim, context.queued
    (summary,) = claim_summaries(connection, [Record(**vars(claim) | {"blind": blind})])
    summary.score = None if blind else claim.score
    task = Task(queued.task) if queued else None
    is_locked = queued and queued.locked_by and not queued.reserved and queued.locked_until > context.rules.now
    # A second opinion is worth having only if it is independent of the first.
    could_copy = task in (Task.SECOND_OPINION, Task.AUDIT) and user.may(Right.REVIEW)
    hides_people = could_copy and all(assessment.user_id != user.id for assessment in context.assessments)
    suggestion = None if blind else context.suggestion
    return ClaimDetail(
        **dict(summary) | ({"assessment": None} if hides_people else {}),
        evidence=context.evidence,
        task=task,
        deadline=queued.deadline if queued else None,
        locked_by=connection.scalar(sa.select(users.c.name).where(users.c.id == queued.locked_by))
        if queued and is_locked
        else None,
        suggestion=suggestion.label if suggestion else None,
        confidence=_confidence(context, suggestion) if suggestion else None,
        impression=None if blind else impression(context.scored),
        missing_photos=context.facts.missing,
        photos=_photos(connection, context, blind),
        history=[] if blind or hides_people else [Step(**step) for step in steps_of(connection, claim.id)],
    )


def _photos(connection: Connection, context: ClaimContext, blind: bool) -> list[Photo]:
    elsewhere = defaultdict(list)
    if reused := [photo.id for photo in context.photos if photo.reused]:
        query = sa.select(copies, *claims.c["id", "name"]).join(photos, photos.c.id == copies.c.other_id).join(claims)
        for row in connection.execute(
            query.where(in_values(connection, copies.c.photo_id, reused), claims.c.id != context.claim.id)
        ):
            elsewhere[row.photo_id].append(Copy(photo_id=row.other_id, claim_id=row.id, claim=row.name))

    def shown(photo: Record) -> Photo:
        day, day_is = context.day_of(photo)
        calibrated = None if photo.p_damaged is None else _calibrated(context, photo)
        return Photo(
            id=photo.id,
            name=posixpath.basename(photo.key),
            state=photo.state,
            day=day,
            day_is=day_is,
            viewable=photo.presence == StorageState.PRESENT and photo.outcome not in (None, Outcome.UNREADABLE),
            problem=GONE.get(photo.presence) or photo.error or (photo.reason if photo.p_damaged is None else None),
            flags=visible_flags(context.flags[photo.id], blind),
            copies=elsewhere[photo.id][:4],
            decision=None if blind or not photo.outcome else Decision(**vars(photo), calibrated_p_damaged=calibrated),
        )

    return sorted(map(shown, context.photos), key=lambda photo: (photo.day, photo.name))


def _confidence(context: ClaimContext, suggestion: Suggestion) -> float:
    worst, version = context.worst, context.rules.version
    if not worst:
        return 1 - _calibrated(context, context.judged[0])
    temperature = version.expert_temperature if version and version.bundle == worst.bundle else 1
    return _tempered(suggestion.confidence, temperature)


def _calibrated(context: ClaimContext, photo: Record) -> float:
    version = context.rules.version
    return _tempered(photo.p_damaged, version.sentinel_temperature if version and version.bundle == photo.bundle else 1)


def _tempered(probability: float, temperature: float) -> float:
    favour, against = (math.pow(max(p, 1e-9), 1 / temperature) for p in (probability, 1 - probability))
    return favour / (favour + against)
