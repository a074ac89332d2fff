"""Chooses, among the photos that a bundle was made with, those that a programme's heads must learn too."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from training.data.examples import Example
from training.heads.fitting import NEIGHBOURS, distance_limit, nearest_in_other_groups
from training.heads.ridge import similarities
from training.heads.rows import Rows, rare_kinds_first
from worker.inference.bank import Bank
from worker.inference.bundle import Bundle
from worker.inference.embedding import Space
from worker.inference.kernel_heads import FIRST, gate_similarity, load_bank
from worker.inference.knn_gate import kth_distance, nearest_of

MOST_OF_THE_SAME_CROPS, OTHERS = 1000, 400


def rehearsal(bundle: Bundle, space: Space, own: Rows, seed: int) -> Rows:
    """Picks old photos for new heads to learn from too.

    The new heads will answer every photo near `own`. So old photos that near keep their labels, and the nearest of
    other crops teach the router to pass such photos on.
    """
    old = _first_rows(bundle, space)
    old = old.take(~np.isin(old.photo, own.photo))
    around, _ = nearest_in_other_groups(similarities(space, own, own), own.group)
    distance = kth_distance(nearest_of(gate_similarity(similarities(space, old, own)))[0], NEIGHBOURS)
    same_crop = np.isin(old.crop, list(set(own.crop)))

    near = old.take(same_crop & (distance <= distance_limit(kth_distance(around, NEIGHBOURS))))
    near = near.take(rare_kinds_first(list(zip(near.crop, near.condition, strict=True)), MOST_OF_THE_SAME_CROPS, seed))
    others = old.take(~same_crop).take(np.argsort(distance[~same_crop])[:OTHERS])
    blank = np.full(len(others), "", object)
    rows = Rows.joined([near, replace(others, crop=blank, condition=blank)])
    return replace(rows, rehearsed=np.full(len(rows), True))


def _first_rows(bundle: Bundle, space: Space) -> Rows:
    if kernel := bundle.manifest.kernel:
        return Rows.from_bank(load_bank(bundle, FIRST), kernel)
    bank, labels = Bank.of(bundle), bundle.manifest.labels
    crops, conditions = [*labels.crops, ""], [*(condition for _, condition in labels.pairs), ""]
    examples = [Example(Path(), crops[crop], conditions[pair]) for crop, pair in zip(bank.crop, bank.pair, strict=True)]
    # This kind of bank names no photo, so each row gets a number that no hash has.
    return Rows.of(examples, space.place(bank.codes * bank.scale), range(-len(examples), 0))
