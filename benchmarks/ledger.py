"""How the ledger behaves when it is large."""

import io
import multiprocessing
import os
import shutil
import statistics
import time
import tracemalloc
from functools import partial
from timeit import timeit
from unittest.mock import patch

from benchmarks.bench import cost, cpu_seconds, p95_ms, seconds
from benchmarks.scoring import decided_rate
from benchmarks.seeding import seed_ledger
from tests.support.ledger import Ledger
from worker.db.database import open_database
from worker.images.fingerprint import Fingerprint
from worker.intake import listing
from worker.intake.importing import Sender
from worker.intake.manifest import ListedClaim
from worker.intake.uploads import Instructions, receive_upload
from worker.scoring.reuse import store_fingerprints
from worker.storage.base import StoredFile
from worker.storage.sources import Source

WORKERS, BATCH = 16, 384


def million(bench):
    with bench.product(database_url=bench.million) as full:
        rates = {"empty": [], "million": []}
        for turn in range(3):
            # A third of the mix each time: photos seen before would be flagged as copies.
            part = bench.folder / f"third-{turn}"
            for folder in sorted(bench.mix.iterdir())[turn::3]:
                shutil.copytree(folder, part / folder.name)
            with bench.product(database_url=bench.servers[0].new_database(), batch_size=48) as empty:
                rates["empty"].append(decided_rate(empty, part))
            rates["million"].append(decided_rate(full.configure(batch_size=48), part))
        found = {name: statistics.median(values) for name, values in rates.items()}
        return found | {"status_s": seconds(full.run, "status"), "relisting": _relist(full)}


def _relist(product):
    """The keys come from a generator, so this is the ledger's share of a listing and not the store's."""

    class Known:
        def files(self, _):
            return (StoredFile(f"C{(i + 3) // 4}/{i}.jpg", "v", 9) for i in range(1, 1_000_001))

    def run():
        with patch.object(listing, "open_bucket", lambda *_: Known()):
            assert listing.list_source(product.db, product.settings, Source("s3://seed", "")).new == 0

    taken = seconds(run)
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"seconds": taken, "python_mb": round(peak / 1e6, 1)}


def _commit_until_done(settings, name, ready, go, with_fingerprints):
    ledger = Ledger(open_database(settings), settings)
    ready.wait()
    go.wait()
    while leased := ledger.lease(name, BATCH):
        if with_fingerprints:
            store_fingerprints(ledger.db, {photo.id: Fingerprint(os.urandom(96), os.urandom(1500)) for photo in leased})
        ledger.commit(leased, lambda _: 0.9, name)
    ready.wait()


def commits(bench):
    """Leases, decisions, expert load, claims and the queue, with no photo read and no network run."""
    return {"decisions": _commit_rate(bench, False), "with_fingerprints": _commit_rate(bench, True)}


def _commit_rate(bench, with_fingerprints, photos=48_000):
    postgres, spawn = bench.servers[0], multiprocessing.get_context("spawn")
    with bench.product(database_url=postgres.new_database()) as product:
        ledger = Ledger(product.db, product.settings)
        for start in range(0, photos, 1000):
            ledger.receive(*(f"c{i // 4}/{i}.jpg" for i in range(start, start + 1000)))
        ledger.do(lambda connection: connection.exec_driver_sql("ANALYZE"))
        ready, go = spawn.Barrier(WORKERS + 1), spawn.Event()
        workers = [
            spawn.Process(target=_commit_until_done, args=(product.settings, f"w{i}", ready, go, with_fingerprints))
            for i in range(WORKERS)
        ]
        for worker in workers:
            worker.start()
        ready.wait()
        began, used = time.perf_counter(), cpu_seconds(postgres.process.pid)
        go.set()
        ready.wait()
        taken = time.perf_counter() - began
        for worker in workers:
            worker.join()
        time.sleep(0.5)
        assert product.count("decisions") == photos
        return {
            "decisions_a_second": round(photos / taken),
            "postgres_cpu_ms_a_decision": round(1000 * (cpu_seconds(postgres.process.pid) - used) / photos, 3),
        }


def namesakes(bench):
    """One upload of an IMG_0001.jpg, after this many earlier claims have each uploaded one."""
    found = {}
    with bench.product() as product:

        def upload(number):
            files = [("IMG_0001.jpg", io.BytesIO(str(number).encode()))]
            receive_upload(
                product.db, product.settings, files, Instructions(ListedClaim(f"C{number}", "")), Sender("agent")
            )

        for earlier in (100, 8000, 24_000):
            for number in range(product.count("photos"), earlier):
                upload(number)
            found[earlier] = {"p95_ms": p95_ms([timeit(partial(upload, earlier + i), number=1) for i in range(100)])}
    return found


def jobs(bench):
    found = {}
    for size in (10_000, 100_000):
        folder = bench.folder / f"names-{size}"
        for i in range(size):
            (folder / f"c{i // 4}").mkdir(parents=True, exist_ok=True)
            (folder / f"c{i // 4}/IMG_{i % 4}.jpg").write_text(str(i))
        manifest = bench.table(
            [{"claim": f"N{i // 4}", "photo": f"c{i // 4}/IMG_{i % 4}.jpg", "date": "2026-03-31"} for i in range(size)]
        )
        with (
            bench.product() as plain,
            bench.product() as listed,
            bench.product(database_url=bench.servers[0].new_database()) as full,
        ):
            seed_ledger(full, size)
            found[size] = {
                "listing": cost(plain, "import", folder),
                "relisting": cost(plain, "import", folder),
                "import_with_manifest": cost(listed, "import", folder, "--manifest", manifest),
                **{f"export_{kind}": cost(full, "export", f"all.{kind}") for kind in ("csv", "xlsx")},
                "recalibrate": cost(full, "tau", "recalibrate"),
            }
    return found
