"""The cascade: triage and gates for every photo, the Expert for those routed to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from schemas.scores import Diagnosis, Triage, Verdict
from worker.models.model import Model, Views
from worker.scoring.outcome import decide, needs_expert


@dataclass(frozen=True, slots=True)
class Judgement:
    verdict: Verdict
    tau: float
    triage: Triage | None = None
    diagnosis: Diagnosis | None = None
    embedding: bytes | None = None


def judge(
    model: Model, photos: Sequence[Views], tau_for: Callable[[str | None], float] | None = None
) -> list[Judgement]:
    """`tau_for` gives the tau of a crop. Without it the bundle's own applies."""
    thresholds = model.manifest.thresholds
    triages, features = model.triage(photos)
    taus = [tau_for(triage.crop) if tau_for else model.manifest.tau for triage in triages]
    routed = [row for row, triage in enumerate(triages) if needs_expert(triage, taus[row], thresholds)]
    found = model.diagnose([photos[row] for row in routed], features[routed], [triages[row] for row in routed])
    diagnoses = dict(zip(routed, found, strict=True))
    return [
        Judgement(decide(triage, diagnoses.get(row), tau, thresholds), tau, triage, diagnoses.get(row), embedding)
        for row, (triage, tau, embedding) in enumerate(zip(triages, taus, model.embeddings(features), strict=True))
    ]
