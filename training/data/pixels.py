"""Photos opened as scoring opens them, and kept on disk so that memory does not grow with the data set."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from more_itertools import chunked

from training.data.examples import Example
from worker.cores import usable_cores
from worker.images.decode import Pixels
from worker.images.errors import Unreadable, check_bytes
from worker.inference.loading import LoadedPhoto, load_photo
from worker.inference.outcome import unreadable
from worker.progress import track


def open_examples(examples: Sequence[Example], sizes: Sequence[int]) -> Iterator[LoadedPhoto]:
    def read(example: Example) -> LoadedPhoto:
        try:
            check_bytes(example.path.stat().st_size)
            return load_photo(example.path.read_bytes(), sizes)
        except OSError as error:
            return LoadedPhoto(verdict=unreadable(f"The file cannot be read: {error.strerror}."))
        except Unreadable as error:
            return LoadedPhoto(verdict=unreadable(str(error)))

    def opened() -> Iterator[LoadedPhoto]:
        with ThreadPoolExecutor(usable_cores()) as pool:
            for some in chunked(examples, 128):
                yield from pool.map(read, some)

    yield from track(opened(), "Reading photos", len(examples))


class PixelFile:
    """Square photos of one size, read by row number."""

    def __init__(self, folder: Path, size: int) -> None:
        self.path, self.size = folder / f"pixels-{size}.bin", size
        self.row_bytes = size * size * 3

    def append(self, pixels: Pixels) -> None:
        with self.path.open("ab") as file:
            file.write(pixels.tobytes())

    def read(self, rows: Iterable[int]) -> Pixels:
        # Not a memory map, whose touched pages would count against the process.
        with self.path.open("rb", buffering=0) as file:
            data = bytearray().join(os.pread(file.fileno(), self.row_bytes, row * self.row_bytes) for row in rows)
        return np.frombuffer(data, np.uint8).reshape(-1, self.size, self.size, 3)
