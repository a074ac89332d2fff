"""Why a claim has its status, as a code and in plain words."""

from enum import StrEnum

from schemas.labels import Flag, Outcome


class Reason(StrEnum):
    EMPTY = "empty"
    ENROLLED = "enrolled"
    PHOTOS_MOVED = "photos_moved"
    SCORING = "scoring"
    MONITORING = "monitoring"
    NOT_COMPLETE = "not_complete"
    PHOTOS_MISSING = "photos_missing"
    NO_USABLE_PHOTO = "no_usable_photo"
    RETAKE_ASKED = "retake_asked"
    FLAGGED = "flagged"
    DAMAGE = "damage"
    UNRECOGNISED = "unrecognised"
    UNCERTAIN = "uncertain"
    SOME_UNUSABLE = "some_unusable"
    TOO_LITTLE_EVIDENCE = "too_little_evidence"
    UNDISCLOSED = "undisclosed"
    OPENED = "opened"
    LATER_PHOTOS = "later_photos"
    NEW_EVIDENCE = "new_evidence"
    REGROUPED = "regrouped"
    LOSS_REPORTED = "loss_reported"
    STANDS_ALONE = "stands_alone"
    NO_CERTIFICATE = "no_certificate"
    ABOVE_TAU = "above_tau"
    REVOKED = "revoked"
    AUDIT = "audit"
    SECOND_OPINION = "second_opinion"
    APPEAL = "appeal"
    ESCALATED = "escalated"
    DISAGREEMENT = "disagreement"
    ASSESSED = "assessed"
    FAST_TRACK = "fast_track"
    CLEARED = "cleared"
    ERASED = "erased"


# These give the model's answer away.
MODELS_REASONS = (Reason.DAMAGE, Reason.UNRECOGNISED, Reason.UNCERTAIN, Reason.NO_CERTIFICATE, Reason.ABOVE_TAU)

REASON_WORDS: dict[str, str] = {
    Reason.EMPTY: "Its photos now belong to other claims.",
    Reason.ENROLLED: "It is enrolled, and no photo has arrived yet.",
    Reason.PHOTOS_MOVED: "Its photos now belong to another claim, which shows its findings and payments.",
    Reason.SCORING: "Photos are waiting to be scored.",
    Reason.MONITORING: "Its season is running. Its photos gather until a loss is reported or the season ends.",
    Reason.NOT_COMPLETE: "No damage so far. More photos may still arrive.",
    Reason.PHOTOS_MISSING: "The manifest lists photos that have not arrived.",
    Reason.NO_USABLE_PHOTO: "None of its photos can be judged.",
    Reason.RETAKE_ASKED: "An agronomist asked for new photos.",
    Reason.FLAGGED: "A photo is flagged.",
    Reason.DAMAGE: "The model sees damage.",
    Reason.UNRECOGNISED: "The model does not recognise a photo.",
    Reason.UNCERTAIN: "The model is unsure about a photo.",
    Reason.SOME_UNUSABLE: "Some of its photos could not be judged.",
    Reason.TOO_LITTLE_EVIDENCE: "It has too few photos, or too long a gap between them, to rule damage out.",
    Reason.UNDISCLOSED: "It waits for a person. It may yet be audited, so lists do not say what the model saw.",
    Reason.OPENED: "A person chose to review it before it was complete.",
    Reason.LATER_PHOTOS: "A person assessed it. Its later photos will be reviewed when it is complete.",
    Reason.NEW_EVIDENCE: "Its photos or flags changed after it was assessed.",
    Reason.REGROUPED: "It was split from, or merged with, another claim.",
    Reason.LOSS_REPORTED: "The farmer reported a loss.",
    Reason.STANDS_ALONE: "It is a lone photo that belongs to no known claim.",
    Reason.NO_CERTIFICATE: "It looks healthy, but no certificate covers claims like it yet.",
    Reason.ABOVE_TAU: "It looks healthy, but not clearly enough for its group's certificate.",
    Reason.REVOKED: "The certificate that settled it was revoked.",
    Reason.AUDIT: "It was drawn at random for a blind audit.",
    Reason.SECOND_OPINION: "It was drawn for a second opinion.",
    Reason.APPEAL: "The result was appealed.",
    Reason.ESCALATED: "An agronomist asked for a supervisor.",
    Reason.DISAGREEMENT: "Two people disagree about it.",
    Reason.ASSESSED: "A person assessed it.",
    Reason.FAST_TRACK: "Covered damage was confirmed on the fast track.",
    Reason.CLEARED: "Its photos show no damage, under a valid certificate.",
    Reason.ERASED: "Its photos were erased before it was settled.",
}

FLAG_WORDS: dict[str, str] = {
    Flag.REUSED: "The same picture is in another claim.",
    Flag.OUT_OF_SEASON: "It was taken outside the season.",
    Flag.FAR_FROM_PLOT: "It was taken far from the plot.",
    Flag.OTHER_CROP: "It does not seem to show the insured crop.",
}


def outcome_in_words(outcome: Outcome, condition: str | None, was_scored: bool) -> str:
    """What the model made of one photo."""
    if not was_scored:
        return "The photo could not be judged."
    return {
        Outcome.HEALTHY: "The model sees no damage.",
        Outcome.DAMAGED: f"The model sees {(condition or 'damage').replace('_', ' ')}.",
        Outcome.UNRECOGNISED: "The model does not recognise what the photo shows.",
    }.get(outcome, "The model is unsure.")
