"""Fetches and decodes photos. This runs in decoder processes, so it imports no model and no database."""

import os
import resource
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from multiprocessing.synchronize import Semaphore

from PIL import Image

from schemas import limits
from schemas.errors import CropclaimError
from schemas.settings import Settings
from worker.images.errors import Unreadable, check_bytes
from worker.inference.loading import LEAST_DECODED, LoadedPhoto, load_photo
from worker.inference.outcome import unreadable
from worker.scoring.pools.gpu_share import GpuShare
from worker.scoring.pools.processes import limit_memory
from worker.storage.base import Address, Gone
from worker.storage.copies import read_photo
from worker.storage.sources import S3

FETCHES_AT_ONCE = 16
GPU_SHARE = GpuShare()


def fetch(settings: Settings, address: Address) -> bytes:
    check_bytes(address.size)
    return read_photo(settings, address)


def fetch_and_load(
    settings: Settings, addresses: Sequence[Address], sizes: Sequence[int], gpu: str | None
) -> list[LoadedPhoto | CropclaimError]:
    """Fetches and decodes photos. An error in place of a photo is `Gone`, or says why the store cannot be reached."""
    # Reading ahead hides a network's latency. A disk has too little to pay for threads.
    reads: list[Callable[[], bytes]] = [
        _fetchers().submit(fetch, settings, one).result
        if (one.kept_in or one.bucket).startswith(S3)
        else partial(fetch, settings, one)
        for one in addresses
    ]
    reduced = _reduce_on_gpu(gpu, addresses, reads, max(LEAST_DECODED, *sizes)) if gpu else {}
    results: list[LoadedPhoto | CropclaimError] = []
    while reads:
        try:
            row = len(results)
            results.append(load_photo(reads.pop(0)(), sizes, reduced.get(row), addresses[row].sha256))
        except Unreadable as error:
            results.append(LoadedPhoto(verdict=unreadable(str(error))))
        except CropclaimError as error:
            results.append(error if isinstance(error, Gone) else CropclaimError(str(error)))
    return results


def _reduce_on_gpu(
    gpu: str, addresses: Sequence[Address], reads: list[Callable[[], bytes]], at_least: int
) -> dict[int, Image.Image]:
    files = {}
    for row in GPU_SHARE.joins(gpu, [address.size for address in addresses]):
        reads[row] = cache(reads[row])
        # A read that fails is tried again with the rest, and reported there.
        with suppress(CropclaimError):
            files[row] = reads[row]()
    return GPU_SHARE.reduce(files, at_least) if GPU_SHARE.reduce else {}


@cache
def _fetchers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(FETCHES_AT_ONCE)


def start_decoder(gpu_seats: Semaphore) -> None:
    GPU_SHARE.seats = gpu_seats
    # Decoders then work while the parent commits, instead of racing ahead and leaving a core idle.
    os.nice(6)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    limit_memory(limits.DECODER_MEMORY_BYTES)
