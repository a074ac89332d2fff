"""What the networks say about one photo, and what is decided from it."""

from dataclasses import dataclass, field

from schemas.labels import Outcome, Route, View


@dataclass(frozen=True, slots=True)
class Triage:
    """The scores that every usable photo gets. `crop` is None where the router says Others."""

    p_damaged: float
    crop: str | None
    crop_confidence: float
    energy: float
    knn_distance: float
    novelty: float
    stage: str | None = None


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """The Expert's answer. `crop` is None where an Expert with its own backbone says Others."""

    crop: str | None
    condition: str
    confidence: float
    route: Route
    extent: int | None = None
    conditions: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ZeroShotScores:
    """How a photo compares with the descriptions. `crop` is None where it seems to show none."""

    view: View
    crop: str | None
    p_damaged: float
    # Logits, with healthy at 0.
    causes: dict[str, float]


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    reason: str
    route: Route | None = None
    crop: str | None = None
    condition: str | None = None
    confidence: float | None = None
    stage: str | None = None
    extent: int | None = None
