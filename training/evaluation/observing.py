"""Runs a bundle over labelled photos and keeps its raw outputs, so that any tau or rule can be tried afterwards."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from schemas.bundle import Manifest
from schemas.errors import BadInput
from schemas.labels import HEALTHY, Outcome, fold
from schemas.scores import Diagnosis, Triage, Verdict
from training.data.examples import DataSet, Example
from training.data.pixels import open_examples
from worker.batching import batched
from worker.models.bundle import short_hash
from worker.models.model import Model
from worker.models.readout import Array, read_diagnoses, read_triage
from worker.photos.decode import Pixels
from worker.photos.quality import retake_reason
from worker.scoring.outcome import decide, too_poor

OTHERS = "Others"
Corruption = Callable[[Sequence[Pixels]], Sequence[Pixels]]


@dataclass(frozen=True)
class Observed:
    """One photo: the truth in the bundle's spelling, and the bundle's scores. The Expert ran on every photo."""

    example: Example
    crop: str | None  # None for Others.
    condition: str
    is_known: bool  # Whether the bundle has this crop and condition.
    triage: Triage
    diagnosis: Diagnosis
    verdict: Verdict
    was_judged: bool

    @property
    def truth(self) -> str:
        return f"{self.crop}/{self.condition}" if self.crop else OTHERS

    @property
    def best_guess(self) -> str:
        """The answer with abstention off."""
        return f"{self.diagnosis.crop}/{self.diagnosis.condition}" if self.diagnosis.crop else OTHERS

    @property
    def answer(self) -> str:
        """The answer as shipped."""
        if self.verdict.outcome in (Outcome.HEALTHY, Outcome.DAMAGED):
            return f"{self.verdict.crop}/{self.verdict.condition}"
        return OTHERS if self.verdict.outcome == Outcome.UNRECOGNISED else "abstained"

    @property
    def called_healthy(self) -> bool:
        return self.verdict.outcome == Outcome.HEALTHY


@dataclass(frozen=True)
class Run:
    manifest: Manifest
    examples: list[Example]
    too_poor: list[Verdict | None]
    triage: list[Array]
    expert: list[Array]

    @cached_property
    def photos(self) -> list[Observed]:
        return self.under(self.manifest)

    def under(self, manifest: Manifest) -> list[Observed]:
        """The same outputs, read with another manifest's temperatures, thresholds and tau."""
        crops = {fold(crop): crop for crop in manifest.labels.crops}
        conditions = {(crop, fold(condition)): condition for crop, condition in manifest.labels.pairs}
        (crop_logits, pairs, direct, extent), (*_, distance, _) = self.expert, self.triage
        diagnoses = read_diagnoses(manifest, crop_logits, pairs, direct, extent, distance)
        scores = zip(read_triage(manifest, *self.triage), diagnoses, strict=True)
        photos = []
        for example, poor, (triage, diagnosis) in zip(self.examples, self.too_poor, scores, strict=True):
            crop = crops.get(fold(example.crop))
            known = conditions.get((crop or "", fold(example.condition)))
            verdict = poor or decide(triage, diagnosis, manifest.tau, manifest.thresholds)
            condition = known or (HEALTHY if example.damaged is False else example.condition)
            photos.append(Observed(example, crop, condition, bool(known), triage, diagnosis, verdict, not poor))
        return photos


def observe(model: Model, data: DataSet, leave_out: Collection[int] = (), corrupt: Corruption | None = None) -> Run:
    """`leave_out` holds short hashes. Photos that cannot be used are added to `data.left_out`."""
    examples, poor, outputs = [], [], []
    sizes = model.manifest.sizes
    for batch in batched(zip(data.examples, open_examples(data.examples, sizes), strict=True), 64):
        photos = []
        for example, photo in batch:
            if not photo.views:
                data.left_out["the file is unreadable"].append(example.path.name)
            elif short_hash(photo.sha256 or "0") in leave_out:
                data.left_out["the bundle was trained or calibrated on it"].append(example.path.name)
            else:
                views = corrupt(photo.views) if corrupt else photo.views
                reason = retake_reason(views[0], sizes[0], sizes[0]) if corrupt else None
                examples.append(example)
                poor.append(photo.verdict or (too_poor(reason) if reason else None))
                photos.append(views)
        if photos:
            features, *logits = model.runtime.triage([views[0] for views in photos])
            expert = model.expert_logits(photos, features)
            outputs.append([*logits, *model.familiarity.measure(features), *expert])
    if not examples:
        why = "; ".join(f"{len(names):,} because {why}" for why, names in data.left_out.items())
        raise BadInput(f"No photo is left to evaluate on. Left out: {why}.")
    joined = [np.concatenate(column) for column in zip(*outputs, strict=True)]
    return Run(model.manifest, examples, poor, joined[:5], joined[5:])
