"""Checks each thing that the service depends on, and says how to fix it."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from schemas.errors import CropclaimError, Unavailable
from schemas.settings import Settings
from worker.beat_health import beat_is_sending
from worker.broker import check_broker
from worker.db.database import Database, open_database
from worker.inference.runtimes import has_gpu_driver, require_networks
from worker.jobs.catalogue import scheduled_calls
from worker.policy import registry
from worker.reports.status import job_statuses, jobs_are_running
from worker.scoring.queue.heartbeat import is_local, live_workers
from worker.storage.sources import open_bucket, open_writable, own_storage, parse_source

S3_FIX = "Check the address, CROPCLAIM_S3_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."


def examine(settings: Settings, only_worker: bool, only_beat: bool) -> list[dict[str, Any]]:
    if only_beat:
        return [_run("beat", _beat, "Restart it.")]
    db = cache(partial(open_database, settings))
    if only_worker:
        return [_run("worker", lambda: _workers(db(), settings, only_local=True), "Restart it.")]
    found = [
        _run(
            "database",
            lambda: f"{db().engine.dialect.name}, schema up to date.",
            "Start Postgres, or correct CROPCLAIM_DATABASE_URL.",
        ),
        _run("broker", partial(_broker, settings), "Start Redis, or correct CROPCLAIM_BROKER_URL."),
        _run("storage", partial(_storage, settings), f"`cropclaim migrate` makes the bucket. {S3_FIX}"),
        *(_run(f"source {source}", partial(_source, settings, source), S3_FIX) for source in settings.watch),
        _run("GPU", partial(_gpu, settings), 'Install a driver for CUDA 13 and ".[gpu]", or set CROPCLAIM_DEVICE=cpu.'),
    ]
    if found[0]["ok"]:
        found.append(
            _run("bundle", lambda: _bundle(db(), settings), "Promote a sound copy with `cropclaim model promote`.")
        )
    if found[0]["ok"] and settings.broker_url:
        found.append(_run("workers", lambda: _workers(db(), settings), "Start one with `cropclaim worker`."))
        fix = "Run `cropclaim beat`, with the workers' settings, and a worker for the maintenance queue."
        found.append(_run("periodic jobs", lambda: _jobs(db(), settings), fix))
    return found


def _run(name: str, check: Callable[[], str], fix: str) -> dict[str, Any]:
    try:
        return {"check": name, "ok": True, "found": check(), "fix": ""}
    except (CropclaimError, OSError) as error:
        return {"check": name, "ok": False, "found": str(error), "fix": fix}


def _broker(settings: Settings) -> str:
    if not settings.broker_url:
        return "none is set, so `score` and `serve` do the scoring themselves."
    check_broker(settings)
    return "Redis answers."


def _storage(settings: Settings) -> str:
    storage = own_storage(settings)
    bucket, key = open_writable(storage.bucket, settings), f"{storage.prefix}.doctor"
    bucket.put(key, b"ok")
    bucket.erase(key)
    return f"{storage} can be written."


def _source(settings: Settings, written: str) -> str:
    source = parse_source(written)
    bucket = open_bucket(source.bucket, settings)
    if file := next(bucket.files(source.prefix), None):
        bucket.read(file.key, file.version, 16)
    return "can be listed and read." if file else "can be listed, and is empty."


def _bundle(db: Database, settings: Settings) -> str:
    bundle = registry.fetch(db, settings, registry.active_bundle(db, settings))
    return f"{bundle.name} is whole, and covers {', '.join(bundle.manifest.crop_names)}."


def _gpu(settings: Settings) -> str:
    require_networks()
    if settings.device == "cpu" or (settings.device == "auto" and not has_gpu_driver()):
        return "none is used; scoring runs on the CPU."
    import faiss
    import torch

    from worker.inference.devices import gpu_fault

    if fault := gpu_fault():
        raise Unavailable(fault)
    return f"{torch.cuda.get_device_name()}, with faiss on the {'GPU' if faiss.get_num_gpus() else 'CPU'}."


def _workers(db: Database, settings: Settings, only_local: bool = False) -> str:
    """Counts the scoring workers. One stops reporting itself alive once it has been stuck for five minutes."""
    with db.read() as connection:
        alive = [worker for worker in live_workers(connection, settings) if is_local(worker) or not only_local]
    if not alive:
        raise Unavailable("no worker is alive and making progress.")
    return f"{len(alive)} alive."


def _beat() -> str:
    if not beat_is_sending():
        raise Unavailable("no beat on this machine has sent a task in the last minute.")
    return "it is sending tasks."


def _jobs(db: Database, settings: Settings) -> str:
    with db.read() as connection:
        latest = {job.job: job for job in job_statuses(connection)}
        if not jobs_are_running(connection):
            raise Unavailable("none has run in the last minutes.")
    for call in scheduled_calls(settings):
        if call.name not in latest:
            raise Unavailable(f"{call.name} has never run.")
        if error := latest[call.name].error:
            raise Unavailable(f"{call.name} failed: {error}")
    return f"{len(latest)} are running on time."
