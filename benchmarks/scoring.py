"""From stored bytes to committed decision."""

import os
import shutil
import statistics
import subprocess
import sys
import time

import httpx
import sqlalchemy as sa

from benchmarks.bench import memory_of, p95_ms, seconds, steady_rate
from schemas.tables.ledger import decisions
from tests.support.pictures import texture
from tests.support.proxy import Relay
from tests.support.servers import eventually

ROUNDS = 3


def decided_rate(product, source):
    with product.db.read() as connection:
        before = connection.scalar(sa.select(sa.func.max(decisions.c.id))) or 0
    product.run("score", source)
    with product.db.read() as connection:
        return steady_rate(
            [
                at.timestamp()
                for at in connection.scalars(sa.select(decisions.c.decided_at).where(decisions.c.id > before))
            ]
        )


def embedded_rate(bench, folder, rounds=ROUNDS):
    return statistics.median(decided_rate(bench.product(), folder) for _ in range(rounds))


def peer_rate(name, folder):
    """With only loopback, so that nothing can report usage."""
    script = f'ip link set lo up && exec "$0" -m benchmarks.peers {name} "$1"'
    quiet = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "DO_NOT_TRACK": "1",
        "DAFT_ANALYTICS_ENABLED": "0",
        "SCARF_NO_ANALYTICS": "true",
    }
    command = ["unshare", "--net", "--map-root-user", "sh", "-c", script, sys.executable, folder]
    done = subprocess.run(command, env=os.environ | quiet, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return float(done.stdout.split()[-1])


def throughput(bench):
    return {
        "mix": embedded_rate(bench, bench.mix),
        "vga": embedded_rate(bench, bench.vga),
        "ibean": embedded_rate(bench, bench.data / "ibean"),
        "plantvillage": embedded_rate(bench, bench.data / "plantvillage", 1),
    }


def peers(bench):
    rates = {"cropclaim": embedded_rate(bench, bench.mix)}
    rates |= {name: peer_rate(name, bench.mix) for name in ("floor", "ray", "daft")}
    return rates | {"times_best_peer": round(rates["cropclaim"] / max(rates["ray"], rates["daft"]), 2)}


def service(bench):
    """The servers, and the relay that adds latency, share the worker's cores."""
    source, rates = bench.bucket_of(bench.mix), {"embedded": embedded_rate(bench, bench.mix)}

    def through(endpoint):
        with bench.product().on(*bench.servers, s3_endpoint_url=endpoint) as product:
            product.workers(1)
            return decided_rate(product, source)

    rates["celery"] = statistics.median(through(bench.servers[2].url) for _ in range(ROUNDS))
    for delay in (0, 0.05):
        with Relay(bench.servers[2].port, delay) as relay:
            rates[f"relayed_{delay * 1000:.0f}_ms"] = statistics.median(through(relay.url) for _ in range(ROUNDS))
    return rates


def latency(bench):
    photos = sorted(bench.mix.rglob("*.jpg"))
    (ten := bench.folder / "ten").mkdir()
    for path in photos[:10]:
        shutil.copy(path, ten)
    first = bench.product().configure(cache=bench.folder / "cold-cache")
    found = {"ten_photos_first_ever_s": seconds(first.run, "score", ten)}
    found["ten_photos_s"] = statistics.median(
        seconds(bench.product().configure(cache=bench.folder / "cold-cache").run, "score", ten) for _ in range(5)
    )
    found |= {
        f"{name}_s": statistics.median(seconds(first.run, name) for _ in range(7)) for name in ("--help", "status")
    }

    for name in ("embedded", "celery"):
        with bench.product() as product:
            if name == "celery":
                product.on(*bench.servers, storage_url=f"s3://{bench.servers[2].new_bucket()}").workers(1)
            product.run("users", "add", "bench")
            token = product.run("users", "token", "bench").strip()
            product.serve()
            with httpx.Client(base_url=product.url, headers={"Authorization": f"Bearer {token}"}, timeout=60) as client:
                found[f"upload_to_decision_{name}_p95_ms"] = p95_ms([_upload(client, path) for path in photos[:63]][3:])
    return found


def _upload(client, path):
    began = time.perf_counter()
    (claim,) = client.post("/api/uploads", files={"files": (path.name, path.read_bytes())}).json()["claims"]
    eventually(lambda: client.get(f"/api/claims/{claim['id']}").json()["photos"][0]["state"] == "decided")
    return time.perf_counter() - began


def memory(bench, photos=100_000):
    """One worker with its decoders. The photos are synthetic, apart from the real mix at the start and the end."""
    for i in range(photos):
        (folder := bench.folder / "many" / f"claim-{i // 4}").mkdir(parents=True, exist_ok=True)
        (folder / f"{i}.jpg").write_bytes(texture(i, (160, 120)))
    with bench.product(database_url=bench.servers[0].new_database()) as product:
        product.run("score", bench.data / "eotg/photos")
        for source in (bench.mix, bench.folder / "many", shutil.copytree(bench.mix, bench.folder / "mix-again")):
            product.run("import", source)
        with memory_of(product.start("worker")) as samples:
            while product.count("(SELECT 1 FROM photos WHERE state = 'waiting' LIMIT 1) w"):
                time.sleep(2)
    tenths = [samples[len(samples) * i // 10 : len(samples) * (i + 1) // 10] for i in range(10)]
    return {"peak_mb": max(samples), "median_mb_by_tenth": [statistics.median(tenth) for tenth in tenths]}
