"""The words that every part of the product shares."""

import unicodedata
from enum import IntEnum, StrEnum
from functools import lru_cache

HEALTHY = "healthy"


class Outcome(StrEnum):
    UNREADABLE = "unreadable"
    UNCERTAIN = "uncertain"
    UNRECOGNISED = "unrecognised"
    HEALTHY = "healthy"
    DAMAGED = "damaged"


class Route(StrEnum):
    OTHERS = "others"
    OOD = "ood"
    ADAPTER = "adapter"
    FUSION = "fusion"
    # No labelled photo is like it, so it was compared with descriptions of crops and causes.
    DESCRIBED = "described"


EXPERT_ROUTES = (Route.ADAPTER, Route.FUSION)
# No heads knew photos like it.
REJECTED_ROUTES = (Route.OTHERS, Route.OOD, Route.DESCRIBED)


class View(StrEnum):
    """How much a photo takes in. Rows, a canopy and whole plants count as a plot."""

    PLOT = "plot"
    LEAF = "leaf"


class StorageState(StrEnum):
    """Whether storage still holds the file that was received."""

    PRESENT = "present"
    REPLACED = "replaced"
    REMOVED = "removed"
    ERASED = "erased"


class PhotoState(StrEnum):
    WAITING = "waiting"
    DECIDED = "decided"
    FAILED = "failed"


class GroupedBy(StrEnum):
    """What put a photo in its claim."""

    ALONE = "alone"
    FOLDER = "folder"
    MANIFEST = "manifest"


class Flag(StrEnum):
    REUSED = "reused"
    OUT_OF_SEASON = "out_of_season"
    FAR_FROM_PLOT = "far_from_plot"
    OTHER_CROP = "other_crop"


class ClaimStatus(StrEnum):
    OPEN = "open"
    IN_REVIEW = "in_review"
    RETAKE = "retake"
    ASSESSED = "assessed"
    NO_DAMAGE_FOUND = "no_damage_found"


UNSETTLED = (ClaimStatus.OPEN, ClaimStatus.IN_REVIEW)
SETTLED = (ClaimStatus.ASSESSED, ClaimStatus.NO_DAMAGE_FOUND)


class Task(StrEnum):
    """What a claim in the queue is waiting for."""

    REVIEW = "review"
    AUDIT = "audit"
    SECOND_OPINION = "second_opinion"
    APPEAL = "appeal"
    ESCALATION = "escalation"


class Priority(IntEnum):
    """The order of the queue. Work that lets the machine clear claims comes before the claims that it might clear."""

    FARMER_WAITS = 0
    LEARNING = 1
    AUDIT = 2
    NEEDS_A_PERSON = 3
    MAY_BE_CLEARED = 4


class Finding(StrEnum):
    HEALTHY = "healthy"
    DAMAGED = "damaged"
    RETAKE = "retake"
    ESCALATE = "escalate"


CONCLUSIVE = (Finding.HEALTHY, Finding.DAMAGED)


class PaymentState(StrEnum):
    PENDING = "pending"
    NOTHING_DUE = "nothing_due"
    DUE = "due"
    HELD = "held"
    PAID = "paid"
    OVERPAID = "overpaid"
    NOT_PAYABLE = "not_payable"


class PaymentDecision(StrEnum):
    """What a supervisor decided about paying a claim. The latest holds."""

    HOLD = "hold"
    NOT_PAYABLE = "not_payable"
    RELEASE = "release"


class LinkKind(StrEnum):
    """What links two claims."""

    SPLIT = "split"
    MERGE = "merge"
    # They may be one claim that was entered twice.
    DOUBLE = "double"


class Ruling(StrEnum):
    """What a supervisor decided about two claims that are held for each other."""

    ONE_CLAIM = "one_claim"
    BOTH_STAND = "both_stand"


class StepKind(StrEnum):
    """What a step of a claim's history tells of, which decides who may see it."""

    CLAIM = "claim"
    PHOTO = "photo"
    # What the model made of a photo, and a status that it caused.
    DECISION = "decision"
    MODEL = "model"
    # A finding of healthy or damaged, and what gives one away.
    FINDING = "finding"
    PAYMENT = "payment"


class Fate(StrEnum):
    """What became of a file in an upload, or of a row of its manifest."""

    REFUSED = "refused"
    UNMATCHED = "unmatched"
    ERASED = "erased"
    SKIPPED = "skipped"
    MANIFEST = "manifest"
    NEW = "new"
    KNOWN = "known"


class Role(StrEnum):
    AGRONOMIST = "agronomist"
    SUPERVISOR = "supervisor"
    AUDITOR = "auditor"
    ADMIN = "admin"


# Eyes on the Ground's damage codes, as its tables and as the cascade paper write them.
DAMAGE_CODES = {
    "g": HEALTHY,
    "gc": HEALTHY,
    "dr": "drought",
    "dgt": "drought",
    "wd": "weeds",
    "wed": "weeds",
    "nd": "nutrient",
    "ps": "pest",
    "ds": "disease",
    "dse": "disease",
    "wn": "wind",
    "wnd": "wind",
    "fd": "flood",
    "fld": "flood",
    "anm": "animals",
}


@lru_cache(maxsize=4096)
def normalise(label: str) -> str:
    """The form in which two spellings of one name compare equal: its letters, marks and digits, in lower case."""
    plain = unicodedata.normalize("NFKC", label).casefold()
    return "_".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in plain).split())


def name_key(name: str) -> str:
    """The form in which names of claims, plots and farmers are compared: without case, Unicode form or outer spaces."""
    return unicodedata.normalize("NFKC", name).casefold().strip()


def is_healthy(condition: str) -> bool:
    return normalise(condition) in {HEALTHY, "g", "gc", "good", "good_growth", "no_damage", "undamaged"}
