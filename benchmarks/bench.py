"""What the benchmarks share: photos, servers and ways to measure."""

import csv
import itertools
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from random import Random

import numpy as np
import psutil
from PIL import Image, JpegImagePlugin

from benchmarks.seeding import seed_ledger
from tests.support.pictures import write
from tests.support.product import SHARED, Product
from tests.support.servers import all_servers

MIX_ROUNDS = 60


class Bench:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.numbers = folder, stack, itertools.count()
        self.data = Path(os.environ.get("BENCHMARK_DATA", SHARED))

    @cached_property
    def rows(self):
        return self._read("photos.csv")

    @cached_property
    def field_rows(self):
        return self._read("fields.csv")

    def _read(self, table):
        with (self.data / table).open() as file:
            return [row | {"path": str(self.data / row["path"])} for row in csv.DictReader(file)]

    def as_claims(self, rows, prefix=""):
        """A folder with a claim for each row's photo, named by the row's number."""
        files = {f"{prefix}{number}/photo.jpg": Path(row["path"]).read_bytes() for number, row in enumerate(rows)}
        return write(self.folder / f"claims-{next(self.numbers)}", files)

    def table(self, rows):
        with (path := self.folder / f"table-{next(self.numbers)}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return path

    @cached_property
    def servers(self):
        return self.stack.enter_context(all_servers(durable=True))

    def product(self, **settings):
        return Product(self.folder / f"product-{next(self.numbers)}", self.folder / "cache", **settings)

    @cached_property
    def million(self):
        """The URL of a ledger with a million decided photos."""
        with self.product(database_url=(url := self.servers[0].new_database())) as product:
            seed_ledger(product, 1_000_000)
        return url

    @cached_property
    def mix(self):
        """The real claim photos, each many times over: cut into strips and shuffled so that no two are the same
        picture, and saved with the original's size and JPEG tables."""

        def vary(job):
            turn, path = job
            draw, folder = Random(f"{turn}{path.name}"), self.folder / "mix" / f"claim-{turn}-{path.stem[-1]}"
            folder.mkdir(parents=True, exist_ok=True)
            with Image.open(path) as image:
                strips = np.array_split(np.asarray(image), 10, axis=1)
                shuffled = Image.fromarray(np.concatenate(draw.sample(strips, len(strips)), axis=1))
                shuffled.save(
                    folder / f"{path.stem}.jpg",
                    qtables=image.quantization,
                    subsampling=JpegImagePlugin.get_sampling(image),
                )

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(vary, itertools.product(range(MIX_ROUNDS), (self.data / "eotg/photos").iterdir())))
        return self.folder / "mix"

    @cached_property
    def vga(self):
        """The part of the mix that is 640 by 480."""
        small = (path for path in self.mix.rglob("*.jpg") if Image.open(path).size == (640, 480))
        return write(self.folder / "vga", {path.relative_to(self.mix): path.read_bytes() for path in small})

    def bucket_of(self, folder):
        s3 = self.servers[2]
        bucket = s3.new_bucket()
        with ThreadPoolExecutor(4) as pool:
            list(
                pool.map(
                    lambda path: s3.put(bucket, str(path.relative_to(folder)), path.read_bytes()), folder.rglob("*.*")
                )
            )
        os.sync()
        return f"s3://{bucket}"


def seconds(function, *arguments):
    began = time.perf_counter()
    function(*arguments)
    return round(time.perf_counter() - began, 2)


def cpu_seconds(pid):
    """Of a process, and of its children, running or ended."""
    root = psutil.Process(pid)
    return sum(root.cpu_times()[:4]) + sum(sum(child.cpu_times()[:2]) for child in root.children())


def p95_ms(times):
    return round(1000 * float(np.quantile(times, 0.95)), 1)


def steady_rate(times):
    """Photos a second from the end of the first fifth to the end of the fourth, which leaves out start-up, and
    the last batches, whose decoding was done ahead. `times` are the moments at which photos were finished."""
    times = np.sort(times)
    batch_ends = np.flatnonzero(np.diff(times, append=np.inf) > 0.02)
    first, last = (batch_ends[np.searchsorted(batch_ends, share * len(times))] for share in (0.2, 0.8))
    return round(float((last - first) / (times[last] - times[first])), 1)


@contextmanager
def memory_of(process):
    """Yields a list that fills with samples, in MB, of a process and its children. Shared pages count once."""
    samples, stop = [], threading.Event()

    def sample():
        while not stop.wait(0.25):
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                samples.append(
                    round(sum(p.memory_full_info().pss for p in (root, *root.children(recursive=True))) / 1e6)
                )

    threading.Thread(target=sample, daemon=True).start()
    yield samples
    stop.set()


def cost(product, *arguments):
    """A command's seconds and its own peak memory."""
    began, process = time.perf_counter(), product.start(*arguments)
    with memory_of(process) as samples:
        assert process.wait() == 0, process.log.read_text()
    return {"seconds": round(time.perf_counter() - began, 1), "mb": max(samples, default=None)}
