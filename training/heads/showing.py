"""Finds which photos of a damaged claim show the damage, when only the claim was labelled.

A season's early photos are usually healthy. Taught as damaged, they would blur the line that the Sentinel must draw.
"""

import math
from collections import defaultdict

import numpy as np

from training.heads.ridge import Ridge, kernels_among
from training.heads.rows import Rows
from worker.inference.embedding import Space
from worker.inference.readout import Array

ROUNDS, PENALTY = 4, 1.0
# More photos are taken in parts, so that time grows in step with their number.
ROWS_AT_ONCE = 2000
NO_CLAIM = -1


def showing_their_label(space: Space, rows: Rows, claims: Array) -> Array:
    """Which rows to learn from. `claims` numbers the damaged claim whose label a row bears, or is NO_CLAIM."""
    shows = np.full(len(rows), True)
    group = np.unique(rows.group, return_inverse=True)[1]
    parts = math.ceil(len(rows) / ROWS_AT_ONCE)
    for number in range(parts):
        part = np.flatnonzero((group % parts == number) & (rows.condition != ""))
        shows[part] = _showing(space, rows.take(part), claims[part])
    return shows


def _showing(space: Space, rows: Rows, claims: Array) -> Array:
    members = defaultdict(list)
    for row in np.flatnonzero(claims != NO_CLAIM):
        members[claims[row]].append(row)
    if not rows.healthy.any() or all(len(photos) == 1 for photos in members.values()):
        return np.full(len(rows), True)

    # The language backbone, where there is one: the tuned one knows only leaves.
    ridge, damaged = Ridge(kernels_among(space, rows)[-1], rows.group, PENALTY), rows.damaged
    for _ in range(ROUNDS):
        # Each photo is scored by the other plots alone, so none can vouch for itself.
        score = ridge.solve(damaged - damaged.mean())[1]
        clearest = [photos[score[photos].argmax()] for photos in members.values()]
        halfway = (score[clearest].mean() + score[rows.healthy].mean()) / 2
        damaged = np.where(claims == NO_CLAIM, rows.damaged, score >= halfway)
        damaged[clearest] = True
    shows: Array = damaged | (claims == NO_CLAIM)
    return shows
