"""Temperatures, gate thresholds and the bundle's own tau, all from the validation split."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from schemas.bundle import Labels, Temperatures, Thresholds
from schemas.labels import normalise
from training.data.examples import Example
from training.fitting import FeatureSet
from training.thresholds import fit_damage_temperature, fit_temperature, letting_through, own_tau, total_loss
from worker.inference.bank import Bank, pack
from worker.inference.heads.base import UNKNOWN, Head
from worker.inference.knn_gate import KnnGate, Measures
from worker.inference.network import Network
from worker.inference.readout import Array, log_sum_exp, sigmoid, soften_with_distance

# Shares of validation photos of covered crops that each threshold lets through.
BOTH_SHARE, ALONE_SHARE, HEALTHY_SHARE, NOVELTY_SHARE = 0.97, 0.99, 0.98, 0.98
BANK_ROWS = 7500


@torch.no_grad()
def head_temperatures(head: Head, val: FeatureSet, distance: Array, growth: float | None = None) -> Temperatures:
    """Fits the temperatures of a head's router, DirectHead and adapters.

    The temperatures' `growth` with distance is fitted too, unless it is given.
    """
    logits, targets = head(val.clean), val.targets

    def branches(growth: float) -> Iterator[tuple[Tensor, Tensor]]:
        pairs = torch.from_numpy(soften_with_distance(logits.pairs.numpy(), distance, growth))
        for span in head.labels.spans:
            own = (targets.pair >= span.start) & (targets.pair < span.stop)
            yield pairs[own, span], targets.pair[own] - span.start

    def cost(growth: float) -> float:
        losses = (total_loss(x / fit_temperature(x, y), y) for x, y in branches(growth))
        return sum(losses) + growth**2 / 4

    if growth is None:
        growth = float(minimize_scalar(cost, bounds=(0, 6), method="bounded", options={"xatol": 0.02}).x)
    return Temperatures(
        router=fit_temperature(logits.crops, targets.crop),
        direct=fit_temperature(logits.direct, targets.pair),
        adapters={crop: fit_temperature(*b) for crop, b in zip(head.labels.crops, branches(growth), strict=True)},
        growth=growth,
    )


def measure(bank: Bank, labels: Labels, val: FeatureSet, neighbours: int) -> Measures:
    return KnnGate(bank.familiar(labels.others), neighbours).measure(val.clean.numpy())


def choose_bank(train: FeatureSet, examples: Sequence[Example], most: int = BANK_ROWS) -> Bank:
    """Picks the training photos whose features the bundle keeps.

    Where there are too many training photos, those of rare kinds are kept first.
    """
    targets = train.targets
    rows = (targets.crop != UNKNOWN).nonzero()[:, 0]
    if len(rows) > most:
        rows = rows[torch.multinomial(targets.weight[rows] ** 2, most)]
    checksums = np.array([crop_checksum(examples[row].crop) for row in rows.tolist()])
    labels = (column[rows].numpy() for column in (targets.crop, targets.pair, targets.damaged))
    return Bank(*pack(train.views[0, rows].numpy()), *labels, checksums)  # type: ignore[call-arg]


def crop_checksum(crop: str) -> int:
    return zlib.crc32(normalise(crop).encode())


def covered(cached: FeatureSet, others: int) -> Tensor:
    return (cached.targets.crop != UNKNOWN) & (cached.targets.crop != others)


@torch.no_grad()
def calibrate_triage(network: Network, val: FeatureSet, measures: Measures) -> dict[str, Any]:
    """The manifest's fields for everything that runs on every photo."""
    own = covered(val, network.head.labels.others)
    features, damaged = val.clean[own], val.targets.damaged[own]
    logit = network.sentinel(features)[0]
    temperature = fit_damage_temperature(logit.numpy(), damaged)
    distance, novelty = (values[own.numpy()] for values in measures)
    energy = -log_sum_exp(network.head.route(features).numpy())
    alone = letting_through(distance, ALONE_SHARE)
    healthy = distance[(damaged == 0).numpy()]
    return {
        "sentinel_temperature": temperature,
        "temperatures": head_temperatures(network.head, val, measures.distance),
        "tau": tau_for(network, val, temperature),
        "thresholds": Thresholds(
            knn_alone=alone,
            knn_healthy=min(alone, letting_through(healthy, HEALTHY_SHARE)) if len(healthy) else alone,
            knn=letting_through(distance, BOTH_SHARE),
            novelty=letting_through(novelty, NOVELTY_SHARE),
            energy=letting_through(energy, BOTH_SHARE),
        ),
    }


@torch.no_grad()
def tau_for(network: Network, val: FeatureSet, temperature: float) -> float:
    own = val.take(covered(val, network.head.labels.others))
    scores, damaged = sigmoid(network.sentinel(own.clean)[0].numpy() / temperature), own.targets.damaged.numpy()
    return own_tau(scores[damaged == 1], scores[damaged == 0])
