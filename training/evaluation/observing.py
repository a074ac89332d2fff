"""Runs a bundle over labelled photos and keeps its raw outputs, so that any tau or rule can be tried afterwards."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
from more_itertools import chunked

from schemas.bundle import Heads
from schemas.crops import crop_name
from schemas.errors import BadInput
from schemas.labels import HEALTHY, REJECTED_ROUTES, Outcome, normalise
from schemas.scores import Diagnosis, Triage, Verdict, ZeroShotScores
from training.data.examples import DataSet, Example
from training.data.pixels import open_examples
from worker.images.decode import Pixels
from worker.images.quality import retake_reason
from worker.inference.bundle import short_hash
from worker.inference.model import Model
from worker.inference.outcome import Opinion, conclude, too_poor
from worker.inference.readout import Array, ExpertLogits, TriageLogits, read_diagnoses, read_triage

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
        return OTHERS if self.was_rejected else "abstained"

    @property
    def was_rejected(self) -> bool:
        """Whether no heads would answer for it."""
        return self.verdict.route in REJECTED_ROUTES

    @property
    def called_healthy(self) -> bool:
        return self.verdict.outcome == Outcome.HEALTHY


class HeadOutputs(NamedTuple):
    """The raw outputs of one set of heads, for every photo."""

    heads: Heads
    triage: TriageLogits
    expert: ExpertLogits


@dataclass(frozen=True)
class Run:
    """A bundle's outputs on labelled photos, for each set of heads in its cascade."""

    examples: list[Example]
    cascade: list[HeadOutputs]
    zero_shot_scores: Sequence[ZeroShotScores | None] = ()
    too_poor: Sequence[Verdict | None] = ()

    @cached_property
    def photos(self) -> list[Observed]:
        return self.under(lambda heads: {})

    def under(self, changes: Callable[[Heads], dict[str, Any]]) -> list[Observed]:
        """The same outputs, read with other temperatures, thresholds or tau for each set of heads."""
        opinions = [
            _opinions(one.heads.model_copy(update=changes(one.heads)), one.triage, one.expert) for one in self.cascade
        ]
        pairs = [pair for one in self.cascade for pair in one.heads.labels.pairs]
        crops = {crop_name(crop): crop for crop, _ in pairs}
        conditions = {(crop, normalise(condition)): condition for crop, condition in pairs}
        photos = []
        for example, own, zero_shot, poor in zip_longest(
            self.examples, zip(*opinions, strict=True), self.zero_shot_scores, self.too_poor
        ):
            crop = crops.get(crop_name(example.crop))
            known = conditions.get((crop or "", normalise(example.condition)))
            condition = known or (HEALTHY if example.damaged is False else example.condition)
            verdict, opinion, triage = conclude(own, zero_shot)
            assert opinion.diagnosis is not None
            photos.append(
                Observed(example, crop, condition, bool(known), triage, opinion.diagnosis, poor or verdict, not poor)
            )
        return photos


def _opinions(heads: Heads, triage: TriageLogits, expert: ExpertLogits) -> list[Opinion]:
    scores = zip(read_triage(heads, triage), read_diagnoses(heads, expert, triage.distance), strict=True)
    return [Opinion(heads, heads.tau, *both) for both in scores]


def observe(model: Model, data: DataSet, leave_out: Collection[int] = (), corrupt: Corruption | None = None) -> Run:
    """Runs a model over labelled photos.

    `leave_out` holds short hashes. Photos that cannot be used are added to `data.left_out`.
    """
    examples, poor, triages, experts = [], [], [], []
    zero_shot_scores: list[ZeroShotScores | None] = []
    sizes, cascade = model.manifest.sizes, model.manifest.cascade
    for batch in chunked(zip(data.examples, open_examples(data.examples, sizes), strict=True), 64):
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
            outputs, rows = model.run(photos), list(range(len(photos)))
            triages.append(outputs.triage)
            experts.append([model.expert_logits(photos, outputs, place, rows) for place in range(len(cascade))])
            zero_shot_scores += model.zero_shot_scores(outputs)
    if not examples:
        why = "; ".join(f"{len(names):,} because {why}" for why, names in data.left_out.items())
        raise BadInput(f"No photo is left to evaluate on. Left out: {why}.")
    triage = [TriageLogits(*_joined(batches)) for batches in zip(*triages, strict=True)]
    expert = [ExpertLogits(*_joined(batches)) for batches in zip(*experts, strict=True)]
    return Run(examples, list(map(HeadOutputs, cascade, triage, expert)), zero_shot_scores, poor)


def _joined(batches: Sequence[Sequence[Array]]) -> list[Array]:
    return [np.concatenate(column) for column in zip(*batches, strict=True)]
