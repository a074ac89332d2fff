"""What a claim needs from its field agent: the next photo of its season, and photos to take again."""

import posixpath
from datetime import date, datetime, timedelta

from schemas.labels import SETTLED, Finding, PhotoState
from schemas.reasons import Reason
from schemas.rows import Retake
from worker.claims.context import ClaimContext
from worker.claims.status import ClaimState

MARKED = "An agronomist asked for this photo to be taken again."


def photo_due(context: ClaimContext) -> date | None:
    """The last day for the next photo, while the claim's cover runs."""
    if not context.cover_runs or context.claim.merged_into:
        return None
    since = context.in_order[-1].day if context.scored else context.cover.first_day or context.claim.created_at.date()
    return min(since, date.max - timedelta(days=366)) + timedelta(days=context.rules.policy.photo_days)


def open_retakes(context: ClaimContext, state: ClaimState) -> list[Retake]:
    """The requests that no usable photo has answered yet. One with no text was made by an agronomist's note."""
    last_received = max((photo.received_at for photo in context.photos if photo.is_usable), default=None)

    def is_open(asked_at: datetime) -> bool:
        return last_received is None or last_received <= asked_at

    retakes = [Retake("", "")] if state.reason == Reason.RETAKE_ASKED else []
    if context.claim.loss_reported and not context.photos and not context.claim.merged_into:
        retakes.append(Retake("", "A loss was reported, and no photo has arrived."))
    name_of = {photo.id: posixpath.basename(photo.key) for photo in context.photos}
    for answer in (answer for answer in context.by_people[-1:] if is_open(answer.at)):
        marked = (photo_id for photo_id, label in answer.photo_labels.items() if label.finding == Finding.RETAKE)
        retakes += [Retake(name_of[photo_id], MARKED) for photo_id in marked if photo_id in name_of]
    if state.status in SETTLED and not context.cover_runs:
        return retakes
    for photo in (photo for photo in context.photos if photo.state != PhotoState.WAITING and not photo.is_usable):
        is_overtaken = bool(context.scored) and context.in_order[-1].day > context.day_of(photo).day
        if is_open(photo.received_at) and not is_overtaken:
            retakes.append(Retake(name_of[photo.id], photo.reason or photo.error or ""))
    return retakes
