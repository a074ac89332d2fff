"""A pool of decoder processes. A photo that crashes or hangs one takes down nothing but the pool."""

import math
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor, Future

from more_itertools import chunked

from schemas.errors import CropclaimError
from schemas.settings import Settings
from worker.inference.loading import LoadedPhoto
from worker.scoring.pools.fetching import FETCHES_AT_ONCE, Address, fetch_and_load, start_decoder
from worker.scoring.pools.processes import SPAWN, Pool, usable_cores

PATIENCE_SECONDS = 120
Pending = list[Future[list[LoadedPhoto | CropclaimError]]]


class DecoderCrash(Exception):
    pass


class Decoders:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.count = settings.decoders or min(usable_cores(), 32)
        self._start()

    def _start(self) -> None:
        self.pool = Pool(self.count, start_decoder, SPAWN.Semaphore(self.settings.gpu_decoders))

    def check(self) -> None:
        """A pool that cannot even start must not be blamed on photos."""
        try:
            for greeting in self.pool.greetings:
                greeting.result(PATIENCE_SECONDS)
        except (BrokenExecutor, TimeoutError):
            self.restart()
            raise CropclaimError("The decoder processes do not start. Their own error is printed above.") from None

    def submit(self, addresses: Sequence[Address], sizes: Sequence[int], gpu: str | None = None) -> Pending:
        """`gpu` is the device on which some of the decoders may decode."""
        each = min(FETCHES_AT_ONCE, math.ceil(len(addresses) / self.count))
        try:
            return [
                self.pool.submit(fetch_and_load, self.settings, some, sizes, gpu) for some in chunked(addresses, each)
            ]
        except BrokenExecutor:
            raise DecoderCrash from None

    def collect(self, pending: Pending) -> list[LoadedPhoto | CropclaimError]:
        try:
            return [photo for future in pending for photo in future.result(PATIENCE_SECONDS)]
        except Exception as error:
            raise DecoderCrash from error

    def restart(self) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        self.pool.kill()
