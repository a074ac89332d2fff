"""One claim as one person may see it. Every page and route that shows the model's answer gets it from here."""

import math
import posixpath
from collections import defaultdict

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import Forbidden, NotFound
from schemas.labels import Outcome, StorageState
from schemas.reasons import MODELS_REASONS, Reason
from schemas.review import ClaimDetail, Copy, Decision, Photo, RelatedClaim
from schemas.rows import ClaimRow
from schemas.tables.claims import claims, viewings
from schemas.tables.ledger import copies, photos
from worker.auth.roles import User
from worker.claims.context import ClaimContext
from worker.claims.queries import load_claim, load_claims, load_context
from worker.claims.records import ClaimPhoto
from worker.claims.suggestion import ScoredPhoto, Suggestion, impression
from worker.db.bulk import insert_each
from worker.db.database import Database, in_values
from worker.db.photo_queries import DecidedPhoto, select_decided_photos
from worker.db.rows import fetch_first
from worker.reports.answers import answers_of, appeals_of
from worker.reports.greenness import greenness_curve
from worker.reports.story import kind_of, steps_of
from worker.review.blinding import Withheld, withheld_from
from worker.review.listing import claim_summaries, visible_flags
from worker.review.queue import holder_name

GONE = {
    StorageState.REPLACED: "A newer file has replaced it.",
    StorageState.REMOVED: "It was removed from storage.",
    StorageState.ERASED: "It was erased.",
}


def view_claim(db: Database, user: User, claim_id: int) -> ClaimDetail:
    return view_in_context(db, user, claim_id)[0]


def view_in_context(db: Database, user: User, claim_id: int) -> tuple[ClaimDetail, ClaimContext]:
    """The claim as this person may see it, and all that is recorded about it, which they may not."""
    with db.read() as connection:
        context = load_context(connection, claim_id)
        withheld = withheld_from(connection, user, claim_id)
        detail = _detail(connection, context, withheld)
    if not withheld.model:
        _note_seen(db, user, context.claim)
    return detail, context


def photo_with_model(db: Database, user: User, photo_id: int) -> DecidedPhoto:
    """A photo with its latest decision, for a route that would give the model's answer away."""
    with db.read() as connection:
        photo = fetch_first(connection, DecidedPhoto, select_decided_photos().where(photos.c.id == photo_id))
        if not photo:
            raise NotFound(f"Photo {photo_id} has not been scored.")
        claim = load_claim(connection, photo.claim_id)
        if claim.blind and withheld_from(connection, user, claim.id).model:
            raise Forbidden("This claim is a blind audit.")
    _note_seen(db, user, claim)
    return photo


def _note_seen(db: Database, user: User, claim: ClaimRow) -> None:
    with db.write() as connection:
        insert_each(connection, viewings, [{"claim_id": claim.id, "user_id": user.id}], skip_known=True)


def _detail(connection: Connection, context: ClaimContext, withheld: Withheld) -> ClaimDetail:
    claim, queued, blind = context.claim, context.queued, withheld.model
    (summary,) = claim_summaries(connection, [claim._replace(blind=blind)])
    if not blind:
        summary.score, summary.reason = claim.score, claim.reason
    elif summary.reason in MODELS_REASONS:
        summary.reason = Reason.AUDIT
    if withheld.answers:
        summary.assessment, summary.payment = None, None
    answers = answers_of(connection, claim.id)
    others = load_claims(connection, {relation.other_id for relation in context.relations})
    name_of = {other.id: other.name for other in others}
    suggestion = None if blind else context.suggestion
    return ClaimDetail(
        **dict(summary),
        related=[
            RelatedClaim(id=one.other_id, name=name_of[one.other_id], why=one.why, needs_ruling=one.needs_ruling)
            for one in dict.fromkeys(context.relations)
        ],
        greenness=greenness_curve(connection, context),
        evidence=context.evidence,
        task=queued.task if queued else None,
        deadline=queued.deadline if queued else None,
        locked_by=holder_name(connection, queued) if queued else None,
        suggestion=suggestion.label if suggestion else None,
        confidence=_confidence(context, suggestion) if suggestion else None,
        impression=None if blind else impression(context.scored),
        missing_photos=context.facts.missing,
        photos=_photos(connection, context, blind),
        answers=[one for one in answers if not withheld.hides(kind_of(one))],
        appeals=[] if withheld.answers or not context.appeals else appeals_of(connection, claim.id),
        answers_withheld=withheld.answers,
        history=[step for step in steps_of(connection, claim.id, answers) if not withheld.hides(step.kind)],
    )


def _photos(connection: Connection, context: ClaimContext, blind: bool) -> list[Photo]:
    elsewhere = defaultdict(list)
    if reused := [photo.id for photo in context.photos if photo.reused]:
        query = sa.select(copies, *claims.c["id", "name"]).join(photos, photos.c.id == copies.c.other_id).join(claims)
        for row in connection.execute(
            query.where(in_values(connection, copies.c.photo_id, reused), claims.c.id != context.claim.id)
        ):
            elsewhere[row.photo_id].append(Copy(photo_id=row.other_id, claim_id=row.id, claim=row.name))

    calibrated = {photo.id: _calibrated(context, photo) for photo in context.scored}

    def shown(photo: ClaimPhoto) -> Photo:
        day, day_is = context.day_of(photo)
        decision = None
        if photo.outcome and not blind:
            decision = Decision(**photo._asdict(), calibrated_p_damaged=calibrated.get(photo.id))
        return Photo(
            id=photo.id,
            name=posixpath.basename(photo.key),
            state=photo.state,
            day=day,
            day_is=day_is,
            viewable=photo.is_stored and photo.outcome not in (None, Outcome.UNREADABLE),
            problem=_problem(photo),
            flags=visible_flags(context.flags[photo.id], blind),
            copies=elsewhere[photo.id][:4],
            decision=decision,
        )

    return sorted(map(shown, context.photos), key=lambda photo: (photo.day, photo.name))


def _problem(photo: ClaimPhoto) -> str | None:
    if not photo.is_stored:
        return GONE[photo.presence]
    return photo.error or (None if photo.is_usable else photo.reason)


def _confidence(context: ClaimContext, suggestion: Suggestion) -> float:
    worst, version = context.worst, context.rules.version
    if not worst:
        return 1 - _calibrated(context, context.scored[0])
    temperature = version.expert_temperature if version and version.bundle == worst.bundle else 1
    return _tempered(suggestion.confidence, temperature)


def _calibrated(context: ClaimContext, photo: ScoredPhoto) -> float:
    version = context.rules.version
    return _tempered(photo.p_damaged, version.sentinel_temperature if version and version.bundle == photo.bundle else 1)


def _tempered(probability: float, temperature: float) -> float:
    favour, against = (math.pow(max(p, 1e-9), 1 / temperature) for p in (probability, 1 - probability))
    return favour / (favour + against)
