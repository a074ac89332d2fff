"""What a GPU worker asks of its CPUs. It needs no GPU: what would run there is replaced by stored answers."""

import time
from unittest.mock import patch

import numpy as np
import psutil
import sqlalchemy as sa

from benchmarks.bench import cpu_seconds
from worker.policy.registry import active_bundle
from worker.scoring.scorer import GPU_BATCH, Scorer


def feeding(bench):
    """Milliseconds of CPU a photo, by kind of process. Only the scorer's cannot be spread over more cores."""
    return {"mix": _costs(bench, bench.mix), "vga": _costs(bench, bench.vga)}


def _costs(bench, folder):
    postgres = bench.servers[0]
    product = bench.product(database_url=postgres.new_database(), batch_size=GPU_BATCH, recorders=2)
    with product, Scorer(product.db, product.settings) as scorer:
        # Warms every process, on photos that the Expert diagnoses.
        product.run("import", bench.data / "ibean")
        model = scorer.model(active_bundle(product.db, product.settings))
        with (
            patch.object(model.runtime, "is_coarse", False),
            patch.object(model.runtime, "triage", _remembering(model.runtime.triage)),
            patch.object(model.runtime, "expert", _remembering(model.runtime.expert)),
            patch.object(model.knn_gate, "measure", _remembering(model.knn_gate.measure)),
        ):
            scorer.drain(sa.true())
            product.run("import", folder)
            before = _used(scorer, postgres)
            photos = scorer.drain(sa.true())
            return {
                name: round(1000 * (now - before[name]) / photos, 3) for name, now in _used(scorer, postgres).items()
            }


def _remembering(function):
    """Runs once. After that it only gathers its inputs, as for a GPU, and repeats those answers."""
    answers = []

    def replay(inputs):
        answers[:] = answers or function(inputs)
        rows = np.arange(len(np.stack(inputs)))
        return [answer[rows % len(answer)] for answer in answers]

    return replay


def _used(scorer, postgres):
    def of(pool):
        return sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pool._processes)

    return {
        "scorer": time.process_time(),
        "decoders": of(scorer.decoders.pool),
        "commit_pool": of(scorer.commits.executor),
        "postgres": cpu_seconds(postgres.process.pid),
    }
