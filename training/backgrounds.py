"""Moves studio leaves into the field, so that what they teach does not depend on a plain background."""

import torch
from torch import Tensor
from torch.nn import functional

MOVED_SHARE = 0.4
# Masks are found at this fraction of the size.
COARSE = 4
# In levels of green or brown. Plants and soil lie beyond it; grey paper, cloth and shadow do not.
LEAST_LEAF_COLOUR = 7


def swap_backgrounds(images: Tensor) -> Tensor:
    """NCHW floats. Some of the photos on a plain background get another photo of the batch behind their leaf."""
    leaf = _leaf_mask(functional.avg_pool2d(images, COARSE))
    rim = torch.cat([leaf[..., 0, :], leaf[..., -1, :], leaf[..., 0], leaf[..., -1]], -1).mean((1, 2))
    cluttered = (rim > 0.5).nonzero()[:, 0]
    plain = (rim < 0.15) & (leaf.mean((1, 2, 3)) > 0.15)
    moved = (plain & (torch.rand_like(rim) < MOVED_SHARE)).nonzero()[:, 0]
    if not len(moved) or not len(cluttered):
        return images
    behind = _out_of_focus(images[cluttered[torch.randint(len(cluttered), moved.shape, device=images.device)]])
    mask = functional.interpolate(leaf[moved], images.shape[2:], mode="bilinear")
    return images.index_copy(0, moved, torch.lerp(behind, images[moved], (4 * mask - 2).clamp(0, 1)))


def _leaf_mask(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, 1)
    coloured = (torch.maximum(green - torch.minimum(red, blue), (red - blue) / 2) > LEAST_LEAF_COLOUR).float()
    # Grey lesions and glare are leaf too: they have leaf on all four sides.
    sides = [coloured.cummax(axis)[0] * coloured.flip(axis).cummax(axis)[0].flip(axis) for axis in (2, 3)]
    return sides[0] * sides[1]


def _out_of_focus(images: Tensor) -> Tensor:
    """Smaller and softer, so that the background's own leaves show no condition."""
    small = functional.avg_pool2d(images, int(torch.randint(2, 6, ())))
    across = torch.cat([small, small.flip(3)], 3)
    tiled = torch.cat([across, across.flip(2)], 2).roll(torch.randint(small.shape[2], (2,)).tolist(), (2, 3))
    return functional.interpolate(tiled, images.shape[2:], mode="bilinear")
