"""Adds crops to a bundle by AdapterMoE's four steps. The backbone and the old adapters stay bit for bit.

The old photos are not needed: the router and DirectHead rehearse the features that the bundle keeps of them.
"""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from schemas.bundle import FORMAT, Labels, Temperatures
from schemas.errors import BadInput
from training import calibration, weights
from training.data.examples import DataSet
from training.data.prepared import prepare
from training.data.targets import AllTargets
from training.encoding import cache_features
from training.fitting import FeatureSet, fit, fit_head, sentinel_loss
from training.losses import extent_loss
from training.train import checked_labels, with_metrics
from training.workspace import workspace
from worker.inference.bank import EXPERT, Bank
from worker.inference.bundle import SEEN, Bundle, check_destination, save_bundle
from worker.inference.heads.adapter_moe import AdapterMoE
from worker.inference.heads.base import UNKNOWN, Head
from worker.inference.network import Network, load_network

EPOCHS, GENTLE_RATE, VIEWS = 12, 3e-4, 3


def add_crop(bundle: Bundle, data: DataSet, new: Sequence[str], out: Path, device: torch.device, seed: int) -> Bundle:
    check_destination(out)
    old = bundle.manifest
    if old.head != "adapter-moe":
        raise BadInput(f"Only an adapter-moe bundle can take another crop, and this one is {old.head}. Train anew.")

    with workspace(out, data, bundle.name, seed) as work:
        prepared = prepare(data, old.sizes, work, seed)
        labels = Labels(**old.labels.model_dump() | {"crops": old.labels.crops | checked_labels(prepared, new).crops})
        network, examples = load_network(bundle), prepared.of("train")
        assert isinstance(network, Network)
        encoders = [weights.placed(encoder, device) for encoder in (network.encoder, network.expert_encoder) if encoder]
        cached = [cache_features(encoder, prepared, labels, work, VIEWS) for encoder in encoders]
        network.cpu()
    if old.expert_reads_both:
        cached[1] = (cached[1][0].beside(cached[0][0]), cached[1][1].beside(cached[0][1]))

    torch.manual_seed(seed)
    banks, grown_heads = {}, []
    heads = [(prefix, head) for prefix, head in (("", network.head), (EXPERT, network.expert_head)) if head]
    for (prefix, head), (train, val), was in zip(
        heads, cached, (old.temperatures, old.expert_temperatures), strict=False
    ):
        assert was is not None
        kept = rehearsable(Bank.of(bundle, prefix), old.labels, labels)
        mixed = with_rehearsal(train, kept)
        setattr(network, "expert_head" if prefix else "head", grown := grow(head, labels, mixed))
        if not prefix:
            _teach_sentinel(network, mixed, old.labels.others)
        if labels.extent and head is heads[-1][1]:
            _teach_extent(network.extent, mixed)
        banks[prefix] = kept + calibration.choose_bank(train, examples, calibration.BANK_ROWS // 3)
        grown_heads.append((grown, val, was))
    measures = calibration.measure(banks[""], labels, cached[0][1], old.neighbours)
    temperatures = []
    for grown, val, was in grown_heads:
        fitted = calibration.head_temperatures(grown, val, measures.distance, was.growth).adapters
        temperatures.append(Temperatures(**was.model_dump() | {"adapters": fitted | was.adapters}))

    updates: dict[str, Any] = {
        "format": FORMAT,
        "inherited_networks": "",
        "labels": labels,
        "temperatures": temperatures[0],
        "expert_temperatures": temperatures[-1] if network.expert_head else None,
    }
    updates["training"] = prepared.summary() | {"added_to": bundle.name, "earlier": old.training}
    updates["tau"] = min(old.tau, calibration.tau_for(network, cached[0][1], old.sentinel_temperature))
    manifest = with_metrics(
        old.model_copy(update=updates), network, measures, prepared.of("val"), cached[0][1], cached[-1][1]
    )
    tensors = network.tensors() | {SEEN: np.concatenate([bundle.tensor(SEEN), prepared.seen()])}
    return save_bundle(
        out, manifest, tensors | {name: t for prefix, bank in banks.items() for name, t in bank.tensors(prefix).items()}
    )


def rehearsable(bank: Bank, old: Labels, labels: Labels) -> Bank:
    """The bank under the new numbering, without the photos of the new crops that it knew as Others."""
    added = [calibration.crop_checksum(crop) for crop in labels.crops if crop not in old.crops]
    kept = bank.take(~np.isin(bank.crop_checksum, added))
    kept.crop[kept.crop == old.others] = labels.others
    return kept


def with_rehearsal(train: FeatureSet, bank: Bank) -> FeatureSet:
    features, rows = torch.from_numpy(bank.codes * bank.scale), len(bank.crop)
    # The bank has no augmented views, so noise stands in for them.
    views = torch.stack(
        [(features * (1 + 0.2 * bool(view) * torch.randn_like(features))).half() for view in range(len(train.views))]
    )
    _, kind, sizes = np.unique(
        np.stack([bank.crop_checksum, bank.pair]), axis=1, return_inverse=True, return_counts=True
    )
    labels = (torch.from_numpy(column) for column in (bank.crop, bank.pair, bank.damaged))
    rehearsed = (
        *labels,
        torch.full((rows,), UNKNOWN),
        torch.full((rows,), -1.0),
        torch.from_numpy(sizes[kind] ** -0.5).float(),
    )
    targets = AllTargets(*(torch.cat(pair) for pair in zip(rehearsed, train.targets, strict=True)))
    return FeatureSet(torch.cat([views, train.views], 1), targets)


def grow(old: Head, labels: Labels, data: FeatureSet) -> AdapterMoE:
    """Trains the new adapters, and widens and fine-tunes the router and DirectHead."""
    assert isinstance(old, AdapterMoE)
    head = AdapterMoE(data.views.shape[2], labels)
    state = head.state_dict()
    for name, values in old.state_dict().items():
        # Others stays the last row of a widened layer.
        state[name][: len(values) - 1], state[name][-1] = values[:-1], values[-1]
    own = data.take(data.targets.pair >= len(old.labels.pairs))
    head.requires_grad_(False).adapters[len(old.adapters) :].requires_grad_(True)
    fit_head(head, own)
    head.requires_grad_(True).adapters.requires_grad_(False)
    fit(
        head,
        lambda features, targets: head.shared_loss(features, targets.diagnosis),
        data,
        epochs=EPOCHS,
        rate=GENTLE_RATE,
    )
    return head


def _teach_sentinel(network: Network, data: FeatureSet, first_new: int) -> None:
    """Fits the Sentinel on the new crops.

    On old photos it is held to its old scores, so that its temperature and tau still fit them.
    """
    before = copy.deepcopy(network.sentinel).requires_grad_(False).eval()
    others = network.head.labels.others

    def loss(features: Tensor, targets: AllTargets) -> Tensor:
        new = (targets.crop >= first_new) & (targets.crop != others)
        held = (
            _drift(now, was) for now, was in zip(network.sentinel(features[~new]), before(features[~new]), strict=True)
        )
        return sentinel_loss(network.sentinel, features[new], targets.take(new)) + sum(held)

    fit(network.sentinel, loss, data, epochs=2 * EPOCHS)


def _teach_extent(extent: nn.Module, data: FeatureSet) -> None:
    before = copy.deepcopy(extent).requires_grad_(False)

    def loss(features: Tensor, targets: AllTargets) -> Tensor:
        unlabelled = features[targets.extent < 0]
        return extent_loss(extent(features)[:, 0], targets.extent) + _drift(extent(unlabelled), before(unlabelled))

    fit(extent, loss, data, epochs=EPOCHS, rate=GENTLE_RATE)


def _drift(now: Tensor, before: Tensor) -> Tensor:
    return 0.1 * functional.mse_loss(now, before, reduction="sum") / max(1, now.numel())
