"""Heat maps: which parts of a photo its score rests on."""

import numpy as np

from worker.inference.cascade import judge
from worker.inference.model import Model, Views
from worker.inference.readout import log_odds

# Each cell costs a pass through the backbones, and a language backbone is slow on a CPU.
GRID, LANGUAGE_GRID = 7, 4


def occlusion_map(model: Model, views: Views) -> list[list[float]]:
    """How much P(damaged) moves when each part is hidden, from 0 to 1. With no gradients, any runtime will do."""
    pixels, side = views[0], LANGUAGE_GRID if model.manifest.language and not model.runtime.on_gpu else GRID
    cell, hidden = len(pixels) / side, []
    for row, column in np.ndindex(side, side):
        top, left = (max(0, round((start - 0.25) * cell)) for start in (row, column))
        part = (slice(top, round((row + 1.25) * cell)), slice(left, round((column + 1.25) * cell)))
        hidden.append(pixels.copy())
        hidden[-1][part] = np.median(pixels[part], (0, 1))
    # All are scored by whatever scored the whole photo, since other heads have another scale.
    (judged,), outputs = judge(model, [views]), model.run([(view,) for view in (pixels, *hidden)])
    if judged.scored_by is None:
        zero_shot_scores = model.zero_shot_scores(outputs, [judged.verdict.crop or ""] * len(outputs.features))
        whole, *without = log_odds(np.array([zero_shot.p_damaged for zero_shot in zero_shot_scores if zero_shot]))
    else:
        whole, *without = outputs.triage[judged.scored_by].damage.astype(float)
    support = np.maximum(0, np.sign(whole) * (whole - np.array(without))).reshape(side, side)
    grid: list[list[float]] = (support / max(support.max(), 1e-6)).round(2).tolist()
    return grid
