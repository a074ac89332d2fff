"""Whether two thumbnails are one picture: lines them up, then compares their fine detail region by region.

A plot framed alike each week keeps its skyline and layout, but not its leaves. A copy keeps everything.
"""

import io
from functools import cache, lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from worker.images.fingerprint import SIDE

Plane = NDArray[np.float64]

LEAST_ROUGH_CORRELATION, LEAST_DETAIL_CORRELATION = 0.5, 0.78
ROUGH_SIDE = 24
# The side at which to refine the alignment, and the most steps to take there.
LEVELS = ((32, 3), (SIDE, 2))
MOST_WARP, SETTLED, UNMOVED = 0.4, 0.2, 0.1
CELLS = 4


def same_picture(one: bytes, other: bytes) -> bool:
    if one == other:
        return True
    rows = min(len(_levels(one)), len(_levels(other)))
    (fixed_levels, rough_fixed), (levels, rough_moving) = _decoded(one, rows), _decoded(other, rows)
    guesses = [(*_rough_alignment(rough_fixed, rough_moving[:, ::way]), levels[:, ::way]) for way in (1, -1)]
    correlation, warp, moving_levels = max(guesses, key=lambda guess: guess[0])
    if correlation < LEAST_ROUGH_CORRELATION:
        return False
    fixed, moving = fixed_levels.astype(np.float64), moving_levels.astype(np.float64)
    # A copy that was not cropped needs no lining up.
    if (fixed - moving).var() < UNMOVED * _detail(fixed).var():
        return True
    return _aligned_correlation(fixed, moving, warp) >= LEAST_DETAIL_CORRELATION


# A typical photo is a candidate for many others.
@lru_cache(maxsize=1024)
def _levels(thumbnail: bytes) -> NDArray[np.uint8]:
    return np.asarray(JpegImageFile(io.BytesIO(thumbnail)))


@lru_cache(maxsize=1024)
def _decoded(thumbnail: bytes, rows: int) -> tuple[NDArray[np.uint8], Plane]:
    """The top rows, and their rough texture with strong edges damped, so that a skyline counts no more than leaves."""
    levels = np.asarray(Image.fromarray(_levels(thumbnail)[:rows]).resize((SIDE, SIDE)))
    plane = levels.astype(np.float64)
    sharp, blurred = _smoothing(ROUGH_SIDE, 0.6), _smoothing(ROUGH_SIDE, 1.3)
    texture = sharp @ plane @ sharp.T - blurred @ plane @ blurred.T
    texture = np.tanh(texture / (0.3 + np.abs(texture).mean()))
    return levels, texture / (np.linalg.norm(texture) + 1e-9)


@cache
def _smoothing(side: int, sigma: float) -> Plane:
    """A matrix that blurs one axis of a thumbnail and shrinks it to `side`."""
    apart = (np.arange(side)[:, None] + 0.5) - (np.arange(SIDE) + 0.5) * side / SIDE
    weights = np.exp(-0.5 * (apart / sigma) ** 2)
    matrix: Plane = weights / weights.sum(1, keepdims=True)
    return matrix


@cache
def _crops() -> tuple[Plane, Plane]:
    """Along one axis, the warps of cutting up to a tenth off each end of either picture, and their matrices."""
    cuts = [(1 - start - end, start - end) for start, end in product(np.linspace(0, 0.1, 4), repeat=2)]
    warps = [(kept - 1, shift) for kept, shift in cuts] + [(1 / kept - 1, -shift / kept) for kept, shift in cuts[1:]]
    matrices = np.zeros((len(warps), ROUGH_SIDE, ROUGH_SIDE))
    for matrix, warp in zip(matrices, warps, strict=True):
        inside, weights = _sampling(ROUGH_SIDE, *warp)
        # Per pixel of overlap, or the uncropped picture would be marked down for what the other lacks.
        matrix[inside] = weights / inside.mean()
    return np.array(warps), matrices


def _rough_alignment(fixed: Plane, moving: Plane) -> tuple[float, Plane]:
    """Tries every pair of crops at once. The warp is scale and shift down, then across, in half-widths."""
    warps, matrices = _crops()
    fits = (fixed.T @ matrices @ moving).reshape(len(warps), -1) @ matrices.reshape(len(warps), -1).T
    down, across = divmod(int(fits.argmax()), len(warps))
    return float(fits[down, across]), np.concatenate([warps[down], warps[across]])


def _aligned_correlation(fixed: Plane, moving: Plane, warp: Plane) -> float:
    """The correlation of fine detail that three regions in four reach, at the best alignment near `warp`."""
    for side, steps in LEVELS:
        shrink = _smoothing(side, 0.4)
        small_fixed, small_moving = shrink @ fixed @ shrink.T, shrink @ moving @ shrink.T
        for _ in range(steps):
            warp = warp + (step := _step(*_overlap(small_fixed, small_moving, warp), side))
            if np.abs(warp).max() > MOST_WARP:
                return 0.0
            if np.abs(step).max() * side < SETTLED:
                break
    target, warped, _, _ = _overlap(fixed, moving, warp)
    one, other = _cells(_detail(target)), _cells(_detail(warped))
    energy_one, energy_other = (one**2).mean(1), (other**2).mean(1)
    # Sky and studio backdrops hold nothing but noise, and say nothing either way.
    textured = np.maximum(energy_one, energy_other) > max(1.0, 0.1 * float(energy_one.mean()))
    if textured.sum() < CELLS:
        return 0.0
    correlations = (one * other).mean(1) / np.sqrt(energy_one * energy_other + 1e-9)
    return float(np.quantile(correlations[textured], 0.25))


def _overlap(fixed: Plane, moving: Plane, warp: Plane) -> tuple[Plane, Plane, Plane, Plane]:
    """The part that both pictures show, from each, and its coordinates."""
    side = len(fixed)
    (rows, by_row), (columns, by_column) = _sampling(side, *warp[:2]), _sampling(side, *warp[2:])
    return fixed[rows][:, columns], by_row @ moving @ by_column.T, _centres(side)[rows, None], _centres(side)[columns]


def _centres(side: int) -> Plane:
    return (np.arange(side) + 0.5) * 2 / side - 1


def _sampling(side: int, scale: float, shift: float) -> tuple[NDArray[np.bool_], Plane]:
    """Along one axis, the pixels that stay in the picture under a warp, and the weights that give their values."""
    source = (_centres(side) * (1 + scale) + shift + 1) * side / 2 - 0.5
    inside = (source > -0.25) & (source < side - 0.75)
    return inside, np.maximum(0, 1 - np.abs(source[inside].clip(0, side - 1)[:, None] - np.arange(side)))


def _step(target: Plane, warped: Plane, down: Plane, across: Plane, side: int) -> Plane:
    """One Lucas-Kanade step."""
    mean = target + warped
    slope_down = (mean[2:, 1:-1] - mean[:-2, 1:-1]) * side / 8
    slope_across = (mean[1:-1, 2:] - mean[1:-1, :-2]) * side / 8
    effects = np.array([slope_down * down[1:-1], slope_down, slope_across * across[1:-1], slope_across]).reshape(4, -1)
    error = (target - warped)[1:-1, 1:-1].ravel()
    return np.linalg.solve(effects @ effects.T + 1e-3 * np.eye(4), effects @ (error - error.mean()))


def _detail(plane: Plane) -> Plane:
    def smooth(values: Plane) -> Plane:
        rows = values[:-2] + 2 * values[1:-1] + values[2:]
        return (rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 16

    once = smooth(plane)
    return 4 * (once[1:-1, 1:-1] - smooth(once))


def _cells(plane: Plane) -> Plane:
    height, width = plane.shape[0] // CELLS, plane.shape[1] // CELLS
    tiles = plane[: height * CELLS, : width * CELLS].reshape(CELLS, height, CELLS, width)
    return tiles.transpose(0, 2, 1, 3).reshape(CELLS**2, -1)
