"""Temperatures, gate thresholds and the bundle's own tau, all from the validation split."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from schemas.bundle import Labels, Temperatures, Thresholds
from schemas.labels import fold
from training.data.examples import Example
from training.fitting import Cached
from worker.models.bank import Bank, pack
from worker.models.familiarity import Familiarity
from worker.models.heads.base import UNKNOWN, Head, cross_entropy
from worker.models.network import Network
from worker.models.readout import Array, log_sum_exp, sigmoid

# Shares of validation photos of covered crops that each threshold lets through.
BOTH_SHARE, ALONE_SHARE, HEALTHY_SHARE, NOVELTY_SHARE = 0.97, 0.99, 0.98, 0.98
REC_DAMAGED_TARGET, REC_HEALTHY_ENOUGH = 0.99, 0.97
LOW_TAU, HIGHEST_TAU = 0.1, 0.5
BANK_ROWS = 7500
# Each validation photo's kNN distance and novelty.
Measures = tuple[Array, Array]


def fit_temperature(logits: Tensor, target: Tensor) -> float:
    known = int((target != UNKNOWN).sum())
    if not known:
        return 1.0

    def cost(log_temperature: float) -> float:
        # The prior stops a branch that made no mistake on a few photos from claiming certainty.
        return known * float(cross_entropy(logits / np.exp(log_temperature), target)) + log_temperature**2

    return float(np.exp(minimize_scalar(cost, bounds=(np.log(0.2), np.log(10)), method="bounded").x))


@torch.no_grad()
def head_temperatures(head: Head, val: Cached, distance: Array, growth: float | None = None) -> Temperatures:
    """The temperatures' `growth` with distance is fitted too, unless it is given."""
    logits, targets = head(val.clean), val.targets

    def branches(growth: float) -> Iterator[tuple[Tensor, Tensor]]:
        pairs = logits.pairs * torch.from_numpy(np.exp(-growth * distance))[:, None]
        for span in head.labels.spans:
            own = (targets.pair >= span.start) & (targets.pair < span.stop)
            yield pairs[own, span], targets.pair[own] - span.start

    def cost(growth: float) -> float:
        losses = (len(y) * float(cross_entropy(x / fit_temperature(x, y), y)) for x, y in branches(growth))
        return sum(losses) + growth**2 / 4

    if growth is None:
        growth = float(minimize_scalar(cost, bounds=(0, 6), method="bounded", options={"xatol": 0.02}).x)
    return Temperatures(
        router=fit_temperature(logits.crops, targets.crop),
        direct=fit_temperature(logits.direct, targets.pair),
        adapters={crop: fit_temperature(*b) for crop, b in zip(head.labels.crops, branches(growth), strict=True)},
        growth=growth,
    )


def measure(bank: Bank, labels: Labels, val: Cached, neighbours: int) -> Measures:
    return Familiarity(bank.familiar(labels.others), neighbours).measure(val.clean.numpy())


def choose_bank(train: Cached, examples: Sequence[Example], most: int = BANK_ROWS) -> Bank:
    """Where there are too many training photos, those of rare kinds are kept first."""
    targets = train.targets
    rows = (targets.crop != UNKNOWN).nonzero()[:, 0]
    if len(rows) > most:
        rows = rows[torch.multinomial(targets.weight[rows] ** 2, most)]
    checksums = np.array([crop_checksum(examples[row].crop) for row in rows.tolist()])
    labels = (column[rows].numpy() for column in (targets.crop, targets.pair, targets.damaged))
    return Bank(*pack(train.views[0, rows].numpy()), *labels, checksums)  # type: ignore[call-arg]


def crop_checksum(crop: str) -> int:
    return zlib.crc32(fold(crop).encode())


def covered(cached: Cached, others: int) -> Tensor:
    return (cached.targets.crop != UNKNOWN) & (cached.targets.crop != others)


@torch.no_grad()
def calibrate_triage(network: Network, val: Cached, measures: Measures) -> dict[str, Any]:
    """The manifest's fields for everything that runs on every photo."""
    own = covered(val, network.head.labels.others)
    features, damaged = val.clean[own], val.targets.damaged[own]
    logit = network.sentinel(features)[0]
    temperature = fit_temperature(torch.stack([torch.zeros_like(logit), logit], 1), damaged)
    distance, novelty = (values[own.numpy()] for values in measures)
    energy = -log_sum_exp(network.head.route(features).numpy())
    alone = _letting_through(distance, ALONE_SHARE)
    healthy = distance[(damaged == 0).numpy()]
    return {
        "sentinel_temperature": temperature,
        "temperatures": head_temperatures(network.head, val, measures[0]),
        "tau": tau_for(network, val, temperature),
        "thresholds": Thresholds(
            knn_alone=alone,
            knn_healthy=min(alone, _letting_through(healthy, HEALTHY_SHARE)) if len(healthy) else alone,
            knn=_letting_through(distance, BOTH_SHARE),
            novelty=_letting_through(novelty, NOVELTY_SHARE),
            energy=_letting_through(energy, BOTH_SHARE),
        ),
    }


@torch.no_grad()
def tau_for(network: Network, val: Cached, temperature: float) -> float:
    own = val.take(covered(val, network.head.labels.others))
    scores, damaged = sigmoid(network.sentinel(own.clean)[0].numpy() / temperature), own.targets.damaged.numpy()
    return own_tau(scores[damaged == 1], scores[damaged == 0])


def own_tau(damaged: Array, healthy: Array) -> float:
    """An empirical threshold with no guarantee, which is why it judges photos and never clears a claim."""
    for_recall = float(np.quantile(damaged, 1 - REC_DAMAGED_TARGET, method="lower"))
    # Any slack goes to damage that validation never showed: tau is no higher than healthy photos need.
    for_load = max(LOW_TAU, float(np.quantile(healthy, REC_HEALTHY_ENOUGH, method="higher")) + 1e-3)
    return min(HIGHEST_TAU, for_recall, for_load)


def _letting_through(values: Array, share: float) -> float:
    # This rank lets `share` of new photos through on average, however few were used to find it.
    return float(np.quantile(values, share, method="weibull"))
