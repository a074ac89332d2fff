"""The papers' studies that have to train something. They use the data's own train and val splits."""

import time
from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from schemas.bundle import Labels
from schemas.errors import BadInput
from schemas.labels import HEALTHY
from training import adding, calibration, weights
from training.comparison.systems import HEAD_EPOCHS, answers, tuning_for
from training.data.examples import DataSet, labels_of
from training.data.prepared import Prepared, prepare
from training.data.targets import targets_of
from training.encoding import cache_split, encode
from training.evaluation.metrics import Figures, macro_f1, share, summary
from training.evaluation.observing import OTHERS, Run
from training.fitting import FeatureSet, fit_head
from worker.inference.bundle import Bundle
from worker.inference.heads import make_head
from worker.inference.heads.base import UNKNOWN, Head
from worker.inference.network import load_network
from worker.inference.readout import Array

PAPER_EPOCHS = 3
SPLITS = ("train", "val", "test")


class Retraining:
    def __init__(self, bundle: Bundle, data: DataSet, work: Path, device: torch.device) -> None:
        if not any(example.split == "test" for example in data.examples):
            raise BadInput("This study trains, so the data needs a split column with train and test rows.")
        self.bundle, self.work, self.device, self.labels = bundle, work, device, bundle.manifest.labels
        self.data = prepare(data, bundle.manifest.sizes[:1], work, 0)

    @cached_property
    def features(self) -> list[FeatureSet]:
        """The photos' features by the bundle's own, frozen backbone."""
        encoder = weights.placed(load_network(self.bundle).encoder, self.device)
        return [
            cache_split(encoder, self.data, self.labels, self.work, split, int(split == "train")) for split in SPLITS
        ]

    def against_v11(self, run: Run) -> Figures:
        """Compares the cascade with its paper's baseline.

        One flat head on the same backbone, at the threshold where it catches as much damage as the cascade.
        """
        train, val, test = self.features
        probabilities, _ = answers(_fitted("one-stage", self.labels, train), val, test)
        known = (test.targets.pair != UNKNOWN).numpy()
        names = np.array([*(f"{crop}/{condition}" for crop, condition in self.labels.pairs), OTHERS])
        truth, p = names[test.targets.pair.numpy()[known]], probabilities[known]
        damaged, healthy_class = ~np.char.endswith(truth, f"/{HEALTHY}"), np.char.endswith(names, f"/{HEALTHY}")
        cascade, p_damaged = summary([photo for photo in run.photos if photo.is_known]), p[:, ~healthy_class].sum(1)
        if not cascade["rec_damaged"]:
            raise BadInput("The test split has no damaged photo of a condition that the bundle knows.")
        misses = min(damaged.sum() - 1, cascade["rec_damaged"]["of"] - cascade["rec_damaged"]["count"])
        routed = p_damaged >= np.sort(p_damaged[damaged])[misses]
        answer = names[np.where(routed, (p * ~healthy_class).argmax(1), (p * healthy_class).argmax(1))]
        flat = {
            "rec_damaged": share(routed[damaged].tolist()),
            "rec_healthy": share((~routed[~damaged]).tolist()),
            "f1_expert": macro_f1(list(truth[damaged]), list(names[p.argmax(1)][damaged])),
            "f1_end_to_end": macro_f1(list(truth), list(answer)),
        }
        return {"cascade": {name: cascade[name] for name in flat}, "v11": flat}

    def adding_crops(self) -> Figures:
        """Starts from the first crop and adds the others one at a time, as `add-crop` does."""
        figures, head = {}, None
        for count, crop in enumerate(self.labels.crops, 1):
            labels = Labels(crops=dict(list(self.labels.crops.items())[:count]))
            train, val, test = (
                FeatureSet(c.views, targets_of(self.data.of(s), labels))
                for c, s in zip(self.features, SPLITS, strict=True)
            )
            began = time.monotonic()
            if head is None:
                head = _fitted("adapter-moe", labels, train)
            else:
                everything = FeatureSet(train.views, targets_of(self.data.of("train"), head.labels))
                bank = adding.rehearsable(
                    calibration.choose_bank(everything, self.data.of("train")), head.labels, labels
                )
                head = adding.grow(
                    head, labels, adding.with_rehearsal(train.take(train.targets.crop == count - 1), bank)
                )
            seconds, right = time.monotonic() - began, _right(head, val, test)
            of_crop = torch.where(
                (test.targets.pair != UNKNOWN) | (test.targets.crop == count), test.targets.crop, UNKNOWN
            ).numpy()
            parts = {"new_crop": of_crop == count - 1, "first_crop": of_crop == 0, "others": of_crop == count}
            figures[f"+ {crop}"] = {name: share(right[rows].tolist()) for name, rows in parts.items()} | {
                "seconds": seconds
            }
        return figures

    def transfer(self) -> Figures:
        """Trains from the publisher's weights on the largest source alone, and tests on each source."""
        ((source, _),) = Counter(example.source for example in self.data.of("train")).most_common(1)
        examples = [
            e if e.source == source or e.split == "test" else replace(e, split="unused") for e in self.data.examples
        ]
        data: Prepared = replace(self.data, examples=examples)
        labels = labels_of(
            data.of("train"), [c for c in self.labels.crops if any(e.crop == c for e in data.of("train"))]
        )
        backbone = self.bundle.manifest.backbone
        (work := self.work / "transfer").mkdir(exist_ok=True)
        # Fails rather than falling back on the starter's backbone, which has seen the other sources.
        weights.pretrained(backbone, self.device)
        encoded = encode(
            tuning_for(backbone.architecture, backbone.size, PAPER_EPOCHS), data, labels, work, self.device, 0
        )
        test = cache_split(encoded.encoder, data, labels, work, "test")
        right, known = (
            _right(_fitted("adapter-moe", labels, encoded.train), encoded.val, test),
            (test.targets.pair != UNKNOWN).numpy(),
        )
        sources = np.array([example.source for example in data.of("test")])
        return {
            f"{source} to {name}": {"accuracy": share(right[known & (sources == name)].tolist())}
            for name in np.unique(sources[known])
        }


def _fitted(name: str, labels: Labels, train: FeatureSet) -> Head:
    torch.manual_seed(0)
    fit_head(head := make_head(name, train.views.shape[2], labels), train, epochs=HEAD_EPOCHS)
    return head


def _right(head: Head, val: FeatureSet, test: FeatureSet) -> Array:
    right: Array = answers(head, val, test)[1] == head.flat_target(test.targets.diagnosis).numpy()
    return right
