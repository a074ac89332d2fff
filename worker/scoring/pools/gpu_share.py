"""Lets a few of the decoder processes hand their large JPEGs to the GPU. The rest never import torch."""

import logging
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.synchronize import Semaphore

from PIL import Image

from schemas import limits
from worker.scoring.pools.processes import limit_memory

log = logging.getLogger(__name__)

LARGE_FILE_BYTES = 300_000
# Fewer are not worth the seconds that starting CUDA takes.
LEAST_LARGE_FILES = 3


class GpuShare:
    def __init__(self) -> None:
        # A CUDA context takes memory on the GPU, so only a process that gets a seat may have one.
        self.seats: Semaphore | None = None
        self.reduce: Callable[[Mapping[int, bytes], int], dict[int, Image.Image]] | None = None

    def joins(self, device: str, file_sizes: Sequence[int]) -> list[int]:
        """The rows that this process wants for the GPU."""
        large = [row for row, size in enumerate(file_sizes) if size >= LARGE_FILE_BYTES]
        if len(large) >= LEAST_LARGE_FILES and self.seats and self.seats.acquire(block=False):
            self.seats = None
            self._start(device)
        return large if self.reduce else []

    def _start(self, device: str) -> None:
        limit_memory(limits.GPU_DECODER_MEMORY_BYTES)
        try:
            from worker.images.gpu_jpeg import GpuJpeg

            if (decoder := GpuJpeg(device)).agrees_with_pillow():
                self.reduce = decoder.reduced
            else:
                log.warning("nvJPEG failed its check against Pillow. Photos are decoded on the CPU.")
        except (ImportError, OSError, RuntimeError) as error:
            log.warning("nvJPEG cannot start (%s). Photos are decoded on the CPU.", error)
