"""Decodes large JPEGs with nvJPEG, to nearly the pixels that Pillow's reduced-scale decoding gives.

It only ever saves time: a file that it declines or fails on goes to Pillow, which also names what is wrong with it.
"""

import io
import logging
from collections.abc import Mapping

import numpy as np
import torch
from PIL import Image
from torch.nn import functional
from torchcodec.decoders import decode_jpeg  # type: ignore[attr-defined]

from worker.images.decode import decode
from worker.images.end_marker import END_OF_IMAGE

log = logging.getLogger(__name__)

# Smaller photos are as quick on a CPU. Larger ones would take too much of the GPU's memory.
LEAST_PIXELS, MOST_PIXELS = 1_000_000, 26_000_000
# In levels of 255, on average. JPEG decoders round differently.
MOST_DIFFERENCE = 2


class GpuJpeg:
    def __init__(self, device: str) -> None:
        self.device = device

    def reduced(self, files: Mapping[int, bytes], at_least: int) -> dict[int, Image.Image]:
        try:
            return self._reduced(files, at_least)
        except RuntimeError as error:
            # One bad file fails the batch.
            log.debug("nvJPEG gave up on %d photos: %s", len(files), error)
            return {}

    def _reduced(self, files: Mapping[int, bytes], at_least: int) -> dict[int, Image.Image]:
        scales = {row: scale for row, data in files.items() if (scale := _draft_scale(data, at_least))}
        if not scales:
            return {}
        # TorchCodec would turn photos by their EXIF. `decode` does that, the same way for every decoder.
        decoded = decode_jpeg([files[row].replace(b"Exif\0\0", bytes(6)) for row in scales], device=self.device)
        return {row: _shrunk(pixels, scale) for (row, scale), pixels in zip(scales.items(), decoded, strict=True)}

    def agrees_with_pillow(self) -> bool:
        """Whether it decodes a made-up photo as Pillow does. Raises the cause if it cannot decode at all.

        Tried once before use, because nvJPEG's code differs from one GPU to the next.
        """
        colours = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)
        Image.fromarray(colours).resize((2000, 1500)).save(saved := io.BytesIO(), "JPEG")
        if not (found := self._reduced({0: saved.getvalue()}, 224)):
            return False
        own, reference = (np.asarray(decode(saved.getvalue(), 224, given).image, int) for given in (found[0], None))
        return own.shape == reference.shape and bool(np.abs(own - reference).mean() < MOST_DIFFERENCE)


def _draft_scale(data: bytes, at_least: int) -> int | None:
    """By how much Pillow would shrink the file while decoding it, if it is a large, plain, whole JPEG."""
    try:
        with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
            width, plain = image.width, image.format == "JPEG" and image.mode == "RGB"
            plain = plain and not image.info.get("progressive") and image.info.get("adobe_transform", 1) == 1
            if not (plain and LEAST_PIXELS <= width * image.height <= MOST_PIXELS and data.endswith(END_OF_IMAGE)):
                return None
            image.draft("RGB", (at_least, at_least))
            return round(width / image.width)
    except Exception:  # Pillow's plugins report broken files with many exception types.
        return None


def _shrunk(pixels: torch.Tensor, scale: int) -> Image.Image:
    means = functional.avg_pool2d(pixels.float(), scale, ceil_mode=True)
    return Image.fromarray(means.round().byte().permute(1, 2, 0).contiguous().cpu().numpy())
