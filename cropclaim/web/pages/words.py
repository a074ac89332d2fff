"""What the desk calls each code."""

from collections.abc import Sequence
from datetime import date, datetime

from cropclaim.wording import spoken
from schemas.labels import ClaimStatus, Fate, PaymentState, Role, Task
from schemas.reasons import Reason
from schemas.review import Loss
from worker import clock

# A code that is not here is said as it is written.
NAMES: dict[str, dict[str, str]] = {
    "status": {ClaimStatus.NO_DAMAGE_FOUND: "Cleared", ClaimStatus.RETAKE: "Needs photos"},
    "payment": {PaymentState.PENDING: "Not decided", PaymentState.NOTHING_DUE: "Nothing due"},
    "task": {Task.AUDIT: "Blind audit", Task.ESCALATION: "Dispute"},
    "reason": {
        Reason.UNDISCLOSED: "First review",
        Reason.AUDIT: "Blind audit",
        Reason.DAMAGE: "Damage seen",
        Reason.UNCERTAIN: "Model unsure",
        Reason.UNRECOGNISED: "Not recognised",
        Reason.NO_CERTIFICATE: "Looks healthy",
        Reason.ABOVE_TAU: "Close call",
        Reason.SOME_UNUSABLE: "Poor photos",
        Reason.TOO_LITTLE_EVIDENCE: "Too few photos",
        Reason.NEW_EVIDENCE: "New photos",
        Reason.STANDS_ALONE: "Lone photo",
        Reason.REGROUPED: "Split or merged",
        Reason.REVOKED: "Clearing revoked",
        Reason.OPENED: "Opened early",
    },
    "fate": {
        Fate.NEW: "Received",
        Fate.KNOWN: "Already had",
        Fate.MANIFEST: "Manifest read",
        Fate.SKIPPED: "Left out",
        Fate.ERASED: "Erased earlier",
        Fate.UNMATCHED: "Row without a photo",
    },
    "field": {
        "name": "Claim id",
        "farmer": "Farmer id",
        "farmer_name": "Farmer's name",
        "phone": "Farmer's phone",
        "submitter": "Field agent",
        "loss_reported": "Loss reported on",
    },
    "job": {
        "settle_claims": "Bring claims up to date",
        "check_drift": "Look for changes in the photos",
        "refit": "Learn from reviews",
        "purge": "Delete what has expired",
        "list_source": "Look for new photos",
        "poll_sqs": "Take notices of new photos",
    },
    "action": {
        "assess": "Assessed a claim",
        "undo": "Undid an answer",
        "appeal": "Lodged an appeal",
        "reveal": "Chose to see all of a claim",
        "upload": "Uploaded files",
        "enrol": "Enrolled claims",
        "correct": "Corrected a claim",
        "evidence pack": "Made an evidence pack",
        "erase": "Erased a claim",
        "payment batch": "Made a payment batch",
        "hold": "Held a payment",
        "release": "Released a payment",
        "not payable": "Found a claim not payable",
        "returned": "Marked a transfer as returned",
        "ruling": "Ruled on two claims",
        "policy": "Changed the policy",
        "terms": "Set a season's terms",
        "map cause": "Mapped a cause to a peril",
        "recalibrate": "Recalibrated tau",
        "tau set": "Changed the limit on tau",
        "revoke": "Revoked a certificate",
        "active bundle": "Changed the model",
        "shadow bundle": "Changed the model on trial",
        "add user": "Added a user",
        "change user": "Changed a user",
        "issue token": "Made an API token",
        "revoke token": "Revoked an API token",
        "sign in": "Signed in",
        "failed sign-in": "Failed to sign in",
    },
}
ROLE_WORDS = {
    Role.AGRONOMIST: "Reviews claims, uploads photos and lodges appeals.",
    Role.SUPERVISOR: "Also settles disputes, pays, and sets the policy.",
    Role.AUDITOR: "Reads claims, payments and the log, and changes nothing.",
    Role.ADMIN: "Does everything, and manages users.",
}


def named(code: object, kind: str = "") -> str:
    return NAMES.get(kind, {}).get(str(code)) or capital(spoken(code))


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def actor(name: str) -> str:
    if name.startswith("cli:"):
        return f"{name.removeprefix('cli:')} (command line)"
    return {"schedule": "The schedule", "(unknown)": "An unknown name"}.get(name, name)


def day(when: date | None) -> str:
    """A date, with its year unless that is this one."""
    if when is None:
        return ""
    return f"{when.day} {when:%b}" + ("" if when.year == clock.now().year else f" {when.year}")


def moment(when: datetime) -> str:
    return f"{day(when)}, {when:%H:%M} UTC"


def share(value: float | None) -> str:
    """A share as a percentage, with a decimal only where it has one."""
    return "\N{EN DASH}" if value is None else f"{round(100 * value, 1):g}%"


def losses(found: Sequence[Loss]) -> str:
    return capital(", ".join(spoken(one.cause) + ("" if one.extent is None else f" {one.extent}%") for one in found))
