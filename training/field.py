"""The recipe of the field bundle: python -m training.field DATA_FOLDER OUT

It writes what the package holds: the heads and the descriptions. The backbones are the starter's and SigLIP 2.
"""

import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from schemas.bundle import FORMAT, Doubt, Heads, Language, Manifest
from schemas.labels import HEALTHY
from schemas.scores import ZeroShotScores
from schemas.settings import Settings, load_settings
from training.data.examples import DataSet, Example, labels_of
from training.data.layouts import read_data
from training.data.prepared import prepare
from training.describing import embed_descriptions, read_descriptions
from training.evaluation.metrics import headline_values
from training.evaluation.observing import HeadOutputs, Run
from training.heads.embedding import Embedder, rows_of
from training.heads.fitting import fit_heads
from training.heads.ridge import Smoothing
from training.starter import CROPS
from training.workspace import workspace
from worker.inference import siglip
from worker.inference.bundle import SEEN, STARTER, Bundle, check_destination, load_bundle, save_bundle
from worker.inference.embedding import CENTRE, Space, language_part
from worker.inference.field_bundle import backbone_tensors
from worker.inference.kernel_heads import FIRST
from worker.inference.outcome import rival_lead
from worker.inference.readout import Array, log_odds
from worker.inference.sentences import Sentences, SentenceVectors
from worker.logs import configure_logs

DESCRIPTIONS = Path(__file__).with_suffix(".toml")
# Studio photos of one class are much alike, and every photo in the bank adds 3 KB to the package.
STUDIO, STUDIO_PHOTOS_A_CLASS = "plantvillage", 60
PLOTS = "growingsoy"
# Every figure from here on was chosen on the val split.
SMOOTHING = Smoothing(penalty=0.1, shares=(0.4, 0.6))
# Every healthy photo that passes the gates scores below this. Any higher would only let unseen damage through.
TAU = 0.02
# Some labels are wrong, so the descriptions may overrule this many of each condition's own photos.
OVERRULED = 2
# The cause that each condition counts as, where it is not a disease.
CAUSES = {HEALTHY: HEALTHY, "spider_mites": "pest"}


def field_data(folder: Path) -> DataSet:
    """The public photos without their test split."""
    examples = [e for table in ("photos.csv", "fields.csv") for e in read_data(folder / table).examples]
    studio = defaultdict(list)
    for example in examples:
        if (example.source, example.split) == (STUDIO, "train"):
            studio[example.crop, example.condition].append(example)
    passed_over = {
        example
        for alike in studio.values()
        for place, example in enumerate(alike)
        if place * STUDIO_PHOTOS_A_CLASS // len(alike) == (place + 1) * STUDIO_PHOTOS_A_CLASS // len(alike)
    }
    return DataSet([example for example in examples if example.split != "test" and example not in passed_over])


def make_field(tuned: Bundle, data: DataSet, crops: Sequence[str], out: Path, settings: Settings) -> Bundle:
    """Makes the field bundle's heads on the backbone of `tuned`.

    They are fitted on train, and all is calibrated on val.
    """
    check_destination(out)
    language = Language(backbone=siglip.BACKBONE, descriptions=read_descriptions(DESCRIPTIONS))
    with workspace(out, data, tuned.name) as work:
        unfitted = tuned.manifest.model_copy(update={"format": FORMAT, "language": language})
        backbones = save_bundle(work / "backbones", unfitted, backbone_tensors(tuned))
        prepared = prepare(data, unfitted.sizes, work, 0)
        embeddings = Embedder(backbones, settings).embed_prepared(prepared, range(len(prepared.examples)), work)
    examples = prepared.examples
    # The one set of plots is too narrow to name anything from. It only tells the descriptions what healthy is.
    train, val = ([row for row in prepared.rows(split) if examples[row].source != PLOTS] for split in ("train", "val"))
    space = Space(embeddings[train].mean(0, dtype=np.float32), has_language=True)
    rows, held_out = (rows_of(prepared, split, space.place(embeddings[split])) for split in (train, val))
    fitted = fit_heads(space, rows, labels_of(rows.examples(), crops), SMOOTHING, held_out)

    vectors = embed_descriptions(language.descriptions, _healthy_photo(examples, embeddings), {})
    language = _calibrated(language, vectors, prepared.of("val"), embeddings[prepared.rows("val")])
    zero_shot_scores = Sentences(language, vectors).compare(embeddings)
    heads = fitted.heads.model_copy(update={"tau": TAU, "doubts": _doubts(fitted.heads, examples, zero_shot_scores)})

    checked = Run(
        held_out.examples(), [HeadOutputs(heads, fitted.triage, fitted.expert)], [zero_shot_scores[row] for row in val]
    )
    manifest = Manifest(
        **dict(heads),
        backbone=tuned.manifest.backbone,
        head="kernel",
        language=language,
        inherited_networks=backbones.manifest.networks,
        training=prepared.summary() | {"started_from": f"bundle {tuned.name}"},
        metrics={"val": headline_values(checked.photos)},
    )
    seen = np.union1d(tuned.tensor(SEEN), prepared.seen())
    return save_bundle(out, manifest, fitted.tensors(FIRST) | vectors.tensors() | {CENTRE: space.centre, SEEN: seen})


def _healthy_photo(examples: Sequence[Example], embeddings: Array) -> Array:
    """The embedding that damage is measured from: half the mean of healthy plots, and half that of healthy field
    leaves.
    """
    outdoors = defaultdict(list)
    for example, embedding in zip(examples, language_part(embeddings), strict=True):
        if (example.split, example.condition) == ("train", HEALTHY) and example.source != STUDIO:
            outdoors[example.source].append(embedding)
    plots = np.mean(outdoors.pop(PLOTS), 0)
    mean: Array = (plots + np.mean([np.mean(leaves, 0) for leaves in outdoors.values()], 0)) / 2
    return mean


def _calibrated(
    language: Language, vectors: SentenceVectors, examples: Sequence[Example], embeddings: Array
) -> Language:
    """Calibrates the descriptions' score on outdoor photos, with healthy and damaged, and plots and leaves, weighed
    alike.
    """
    rows = [row for row, example in enumerate(examples) if example.condition and example.source != STUDIO]
    zero_shot_scores = Sentences(language, vectors).compare(embeddings[rows], [examples[row].crop for row in rows])
    scores = log_odds(np.array([zero_shot.p_damaged for zero_shot in zero_shot_scores]))
    kinds = [(examples[row].damaged, examples[row].source == PLOTS) for row in rows]
    weights = [len(kinds) / kinds.count(kind) for kind in kinds]
    fit = LogisticRegression().fit(scores[:, None], [damaged for damaged, _ in kinds], weights)
    slope, intercept = float(fit.coef_[0, 0]), float(fit.intercept_[0])
    return language.model_copy(update={"midpoint": -intercept / slope, "temperature": 1 / slope})


def _doubts(
    heads: Heads, examples: Sequence[Example], zero_shot_scores: Sequence[ZeroShotScores]
) -> dict[str, dict[str, Doubt]]:
    """Sets how far the descriptions may disagree with each condition.

    Each condition is allowed as much disagreement from the descriptions as its own photos get.
    """
    doubts: dict[str, dict[str, Doubt]] = defaultdict(dict)
    for crop, condition in heads.labels.pairs:
        cause = CAUSES.get(condition, "disease")
        own = [row for row, example in enumerate(examples) if (example.crop, example.condition) == (crop, condition)]
        # Descriptions read studio photos less well, and those must not loosen a disease's limit in the field.
        outdoors = [row for row in own if examples[row].source != STUDIO or condition == HEALTHY]
        leads = sorted(rival_lead(zero_shot_scores[row], cause) for row in outdoors or own)
        doubts[crop][condition] = Doubt(cause=cause, limit=max(0, leads[-1 - OVERRULED]))
    return doubts


if __name__ == "__main__":
    configure_logs("text")
    folder, out = map(Path, sys.argv[1:])
    make_field(load_bundle(STARTER), field_data(folder), CROPS, out, load_settings())
