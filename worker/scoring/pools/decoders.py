"""A pool of decoder processes. A photo that crashes or hangs one takes down nothing but the pool."""

import math
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Future

from more_itertools import chunked

from schemas.errors import CropclaimError
from schemas.settings import Settings
from worker.cores import usable_cores
from worker.inference.loading import LoadedPhoto
from worker.scoring.pools.fetching import FETCHES_AT_ONCE, fetch_and_load, start_decoder
from worker.scoring.pools.processes import SPAWN, TIMEOUT_SECONDS, BatchFailed, Pool
from worker.storage.base import Address

Pending = list[Future[list[LoadedPhoto | CropclaimError]]]


class Decoders:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.count = settings.decoders or min(usable_cores(), 32)
        self._start()

    def _start(self) -> None:
        self.pool = Pool(self.count, start_decoder, SPAWN.Semaphore(self.settings.gpu_decoders))

    def check(self) -> None:
        """Fails if the pool cannot even start, which must not be blamed on photos."""
        if not self.pool.has_started():
            self.restart()
            raise CropclaimError("The decoder processes do not start. Their own error is printed above.")

    def submit(self, addresses: Sequence[Address], sizes: Sequence[int], gpu: str | None = None) -> Pending:
        """Starts fetching and decoding photos. `gpu` is the device on which some of the decoders may decode."""
        each = min(FETCHES_AT_ONCE, math.ceil(len(addresses) / self.count))
        try:
            return [
                self.pool.submit(fetch_and_load, self.settings, some, sizes, gpu) for some in chunked(addresses, each)
            ]
        except BrokenExecutor as error:
            self.restart()
            raise BatchFailed("A decoder crashed.") from error

    def collect(self, pending: Pending) -> list[LoadedPhoto | CropclaimError]:
        try:
            return [photo for future in pending for photo in future.result(TIMEOUT_SECONDS)]
        except Exception as error:
            self.restart()
            raise BatchFailed("A decoder crashed or hung.") from error

    def load(self, addresses: Sequence[Address], sizes: Sequence[int]) -> list[LoadedPhoto | CropclaimError]:
        self.check()
        return self.collect(self.submit(addresses, sizes))

    def restart(self) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        self.pool.kill()
