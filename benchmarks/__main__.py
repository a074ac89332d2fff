"""python -m benchmarks [NAME ...]: runs those, or all, and prints a JSON line for each.

They need the public photos in ../shared/data, or in the folder that BENCHMARK_DATA names.
"""

import json
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks import accuracy, desk, faults, feeding, field, held_out, ledger, reuse, scoring, seasons, tau
from benchmarks.bench import Bench
from tests.support.servers import AWS

BENCHMARKS = {
    function.__name__: function
    for function in (
        *(scoring.throughput, scoring.peers, scoring.service, scoring.latency, scoring.memory, feeding.feeding),
        *(ledger.million, ledger.commits, ledger.namesakes, ledger.jobs, desk.desk, reuse.reuse, tau.tau, faults.drill),
        *(seasons.seasons_useless, seasons.seasons_eotg, seasons.seasons_95, seasons.seasons_99),
        seasons.real_season,
        *(accuracy.same_answers, accuracy.new_crop, accuracy.training_memory),
        *(field.plots, field.field_speed, field.learning_time, held_out.unseen, held_out.cold_start, held_out.adding),
    )
}


def main(names):
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"Unknown: {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
    os.environ.update(AWS)
    with tempfile.TemporaryDirectory(prefix="cropclaim-benchmarks-") as folder, ExitStack() as stack:
        bench = Bench(Path(folder), stack)
        for name in names or BENCHMARKS:
            print(json.dumps({name: BENCHMARKS[name](bench)}, default=float), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
