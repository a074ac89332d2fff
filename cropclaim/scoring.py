"""`score` and `import` from start to end, with progress on a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from rich.progress import MofNCompleteColumn, Progress

from cropclaim.cli.common import author
from schemas.settings import Settings
from schemas.tables.ledger import photos
from worker.broker import check_broker, wake_workers
from worker.db.database import Database
from worker.inference.runtimes import require_networks
from worker.intake.importing import Sender
from worker.intake.listing import list_source
from worker.intake.manifest import ClaimManifest
from worker.intake.mismatches import mismatches
from worker.intake.places import in_source
from worker.intake.surveys import export_in, read_manifest
from worker.policy import registry
from worker.policy.bundle_roles import bundle_in_role
from worker.progress import stderr
from worker.reports.summary import source_summary
from worker.scoring import run
from worker.scoring.queue.requeue import rescore
from worker.storage.sources import Source


def import_source(
    db: Database, settings: Settings, source: Source, manifest: ClaimManifest | None, pin: str | None = None
) -> dict[str, Any]:
    if manifest is None and (export := export_in(source)):
        manifest = read_manifest(export)
    sent = (manifest, Sender(author())) if manifest else None
    with _progress() as progress:
        task = progress.add_task("Listing photos", total=None)
        listing = list_source(
            db, settings, source, pin, lambda so_far: progress.update(task, completed=so_far.photos), sent
        )
    if listing.new and run.uses_workers(settings, source):
        wake_workers(settings)
    with db.read() as connection:
        return asdict(listing) | {"manifest": manifest and asdict(mismatches(connection, source, manifest))}


def score_source(
    db: Database, settings: Settings, source: Source, manifest: ClaimManifest | None, model: str | None
) -> dict[str, Any]:
    by_workers = run.uses_workers(settings, source)
    if by_workers:
        check_broker(settings)
    else:
        require_networks()
    asked = model and registry.register(db, settings, registry.resolve(db, settings, model))
    if model and asked and registry.is_packaged(model):
        # Whoever asks a new ledger for the starter wants no download, now or at the next command.
        registry.activate_first(db, asked, "cropclaim", f"the {model} bundle")
    wanted = asked or registry.active_bundle(db, settings)
    with db.read() as connection:
        pin = asked if asked and asked != bundle_in_role(connection) else None
    imported = import_source(db, settings, source, manifest, pin)
    # Without --model, only what an earlier --model decided is scored again.
    outdated = in_source(source) if asked else in_source(source) & photos.c.bundle.is_not(None)
    rescore(db, outdated, wanted, pin)

    if waiting := run.count_waiting(db, source):
        with _progress() as progress:
            task = progress.add_task("Scoring", total=waiting)
            if by_workers:
                run.await_workers(db, settings, source, lambda done: progress.advance(task, done))
            else:
                run.score_here(db, settings, source, pin, lambda done: progress.advance(task, done))
    with db.read() as connection:
        return imported | source_summary(connection, source) | {"scored": waiting}


@contextmanager
def _progress() -> Iterator[Progress]:
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as progress:
        yield progress
