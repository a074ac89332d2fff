"""Trains a bundle: pre-calibrate the backbone, cache its features, fit the heads, calibrate."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from schemas.bundle import Labels, Manifest
from schemas.errors import BadInput
from training import calibration
from training.data.examples import DataSet, Example, labels_of
from training.data.prepared import Prepared, prepare
from training.encoding import Encoded, encode
from training.evaluation.metrics import headline_values
from training.evaluation.observing import HeadOutputs, Run
from training.fitting import FeatureSet, fit_extent, fit_head, fit_sentinel
from training.presets import Preset
from training.workspace import workspace
from worker.inference.bank import EXPERT
from worker.inference.bundle import SEEN, Bundle, check_destination, save_bundle
from worker.inference.heads import make_head
from worker.inference.knn_gate import Measures
from worker.inference.network import Network
from worker.inference.readout import ExpertLogits, TriageLogits

log = logging.getLogger(__name__)

NEIGHBOURS = 5


@dataclass(frozen=True)
class Recipe:
    preset: Preset
    crops: Sequence[str] = ()
    head: str = "adapter-moe"
    seed: int = 0


def train(data: DataSet, out: Path, recipe: Recipe, device: torch.device) -> Bundle:
    check_destination(out)
    # Refuse a wrong crop or head before any slow step.
    make_head(recipe.head, 16, labels_of(data.examples, recipe.crops))
    tunings = [tuning for tuning in (recipe.preset.shared, recipe.preset.expert) if tuning]
    with workspace(out, data, recipe) as work:
        prepared = prepare(data, [tuning.backbone.size for tuning in tunings], work, recipe.seed)
        labels = checked_labels(prepared, recipe.crops)
        shared, *own = (encode(tuning, prepared, labels, work, device, recipe.seed) for tuning in tunings)
        return assemble(shared, own[0] if own else None, prepared, labels, recipe, out)


def checked_labels(data: Prepared, crops: Sequence[str]) -> Labels:
    labels = labels_of(data.of("train"), crops)
    for split in ("train", "val"):
        found = {example.damaged for example in data.of(split) if example.crop in labels.crops}
        if missing := [word for word, value in (("healthy", False), ("damaged", True)) if value not in found]:
            raise BadInput(
                f"The {split} split has no {missing[0]} photo of a covered crop. Training needs both, from "
                "several plots, with the condition of undamaged photos written as 'healthy'."
            )
    return labels


def assemble(shared: Encoded, own: Encoded | None, data: Prepared, labels: Labels, recipe: Recipe, out: Path) -> Bundle:
    log.info("Fitting the heads")
    torch.manual_seed(recipe.seed)
    # The heads are small enough that a CPU fits them in seconds.
    network = Network(labels, recipe.head, shared.encoder, own.encoder if own else None, bool(own)).cpu()
    if own:
        own = replace(own, train=own.train.beside(shared.train), val=own.val.beside(shared.val))
    fit_sentinel(network.sentinel, shared.train, shared.val)
    fit_head(network.head, shared.train)
    if own and network.expert_head:
        fit_head(network.expert_head, own.train)
    if labels.extent:
        fit_extent(network.extent, (own or shared).train)
    network.eval()

    bank = calibration.choose_bank(shared.train, data.of("train"))
    measures = calibration.measure(bank, labels, shared.val, NEIGHBOURS)
    manifest = Manifest(
        neighbours=NEIGHBOURS,
        labels=labels,
        head=recipe.head,
        backbone=shared.encoder.backbone,
        expert_backbone=own.encoder.backbone if own else None,
        expert_reads_both=bool(own),
        expert_temperatures=(
            calibration.head_temperatures(network.expert_head, own.val, measures.distance)
            if own and network.expert_head
            else None
        ),
        training=data.summary() | {"recipe": asdict(recipe), "started_from": shared.origin},
        **calibration.calibrate_triage(network, shared.val, measures),
    )
    manifest = with_metrics(manifest, network, measures, data.of("val"), shared.val, (own or shared).val)
    banks = bank.tensors() | (calibration.choose_bank(own.train, data.of("train")).tensors(EXPERT) if own else {})
    return save_bundle(out, manifest, network.tensors() | banks | {SEEN: data.seen()})


@torch.no_grad()
def with_metrics(
    manifest: Manifest,
    network: Network,
    measures: Measures,
    examples: list[Example],
    shared: FeatureSet,
    expert: FeatureSet,
) -> Manifest:
    """Adds the figures of the validation split. The thresholds were set on it, so they flatter a little."""
    triage = (*network.sentinel(shared.clean), network.head.route(shared.clean))
    diagnosis = (*(network.expert_head or network.head)(expert.clean), network.extent(expert.clean)[:, 0])
    (damage, stages, crops), expert_logits = ([logits.numpy() for logits in part] for part in (triage, diagnosis))
    triage = TriageLogits(damage, stages, crops, *measures)
    run = Run(examples, [HeadOutputs(manifest, triage, ExpertLogits(*expert_logits))])
    return manifest.model_copy(update={"metrics": {"val": headline_values(run.photos)}})
