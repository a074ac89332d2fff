"""python -m benchmarks.peers NAME FOLDER: photos a second through the starter's backbone alone, by another engine.

Ray Data and Daft run as their guides to batch inference suggest: their own image reader, then a class that holds the
model. They write nothing and apply no gate. `floor` is our decoder and runtime with nothing else.
"""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from more_itertools import chunked

from schemas.settings import Settings
from worker.images.decode import decode
from worker.inference.bundle import STARTER, load_bundle

BATCH, SIZE = 16, 224
CORES = len(os.sched_getaffinity(0))


class Backbone:
    """Returns, for each photo, the moment at which it was done."""

    def __init__(self, threads):
        import torch

        from worker.inference.network import load_network

        torch.set_num_threads(threads)
        self.torch, self.encoder = torch, load_network(load_bundle(STARTER)).encoder

    def __call__(self, images):
        with self.torch.inference_mode():
            self.encoder(self.torch.from_numpy(np.stack(images)))
        return np.full(len(images), time.time())


def ray(paths):
    import ray

    class Predict:
        def __init__(self):
            self.backbone = Backbone(CORES)

        def __call__(self, batch):
            return {"done": self.backbone(batch["image"])}

    # One more logical CPU than there are cores, or the actor would leave none free for reading.
    ray.init(num_cpus=CORES + 1, include_dashboard=False, _node_ip_address="127.0.0.1", log_to_driver=False)
    images = ray.data.read_images(paths, size=(SIZE, SIZE), mode="RGB")
    predicted = images.map_batches(Predict, batch_size=BATCH, compute=ray.data.ActorPoolStrategy(size=1))
    return [row["done"] for row in predicted.take_all()]


def daft(paths):
    import daft

    @daft.cls
    class Predict:
        def __init__(self):
            self.backbone = Backbone(CORES)

        @daft.method.batch(return_dtype=daft.DataType.float64(), batch_size=BATCH)
        def run(self, images):
            return self.backbone(images.to_pylist())

    frame = daft.from_pydict({"path": paths}).into_batches(BATCH)
    images = frame["path"].download().decode_image(mode="RGB").resize(SIZE, SIZE)
    return frame.select(Predict().run(images).alias("done")).to_pydict()["done"]


def floor(paths):
    from worker.inference.runtimes import open_runtime

    runtime, done = open_runtime(load_bundle(STARTER), Settings()), []
    with ThreadPoolExecutor(CORES) as pool:
        for some in chunked(paths, 96):
            runtime.triage(list(pool.map(lambda path: decode(Path(path).read_bytes(), SIZE).square(SIZE), some)))
            done += [time.time()] * len(some)
    return done


if __name__ == "__main__":
    from benchmarks.bench import steady_rate

    print(
        steady_rate(
            {"ray": ray, "daft": daft, "floor": floor}[sys.argv[1]](sorted(map(str, Path(sys.argv[2]).rglob("*.jpg"))))
        )
    )
