"""Random changes that should not change a label. Whole batches at once, on whichever device holds them."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def augment(pixels: Tensor, size: int) -> Tensor:
    """Changes each photo at random. It takes NHWC pixels, and gives NHWC floats from 0 to 255 at `size`."""
    images = _reframe(pixels.permute(0, 3, 1, 2).float(), size)
    count = len(images)

    def around_one(spread: float, channels: int = 1) -> Tensor:
        return 1 + spread * (2 * torch.rand(count, channels, 1, 1, device=images.device) - 1)

    grey = images.mean(1, keepdim=True)
    images = torch.lerp(grey, images, around_one(0.25))
    images = torch.lerp(grey.mean((2, 3), keepdim=True), images, around_one(0.35))
    images = (images * (around_one(0.35) * around_one(0.06, channels=3))).clamp_(0, 255)

    # Batches come shuffled, so slices are random photos. Cheap phones blur and add noise.
    some = count // 8
    if some:
        images[:some] = blur(images[:some], 0.3 + 1.7 * torch.rand(()).item())
        images[-some:] += 8 * torch.rand(()).item() * torch.randn_like(images[-some:])
    return images.permute(0, 2, 3, 1).contiguous()


def blur(images: Tensor, sigma: float) -> Tensor:
    from torchvision.transforms.v2.functional import gaussian_blur

    blurred: Tensor = gaussian_blur(images, [9, 9], [sigma, sigma])
    return blurred


def _reframe(images: Tensor, size: int) -> Tensor:
    def between(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(len(images), device=images.device)

    # Leaves lie any way up, plots do not: half the photos stay near upright.
    angle = torch.where(between(0, 1) < 0.5, between(-0.25, 0.25), between(-math.pi, math.pi))
    zoom, stretch, mirror = between(0.62, 1.08), between(-0.15, 0.15).exp(), between(-1, 1).sign()
    across, down = zoom * stretch * mirror, zoom / stretch
    slack = (1 - zoom).clamp(min=0.04)
    rows = (
        torch.stack([across * angle.cos(), -down * angle.sin(), slack * between(-1, 1)], 1),
        torch.stack([across * angle.sin(), down * angle.cos(), slack * between(-1, 1)], 1),
    )
    grid = functional.affine_grid(torch.stack(rows, 1), [len(images), 3, size, size], align_corners=False)
    return functional.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
