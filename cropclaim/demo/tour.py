"""Runs the demo in a scratch ledger, which is removed when it ends."""

import tempfile
from collections.abc import Callable
from heapq import nlargest
from pathlib import Path
from typing import Any

from cropclaim.demo import script
from cropclaim.demo.season import draw_claims, draw_training_set
from cropclaim.scoring import score_source
from cropclaim.web.server import listen, run_server
from schemas.labels import Role
from schemas.settings import Settings
from worker.auth.users import add_user, new_password
from worker.db.database import Database, open_database
from worker.inference.runtimes import require_networks
from worker.intake.manifest import ClaimManifest
from worker.intake.surveys import read_manifest
from worker.policy import registry
from worker.policy.bundle_roles import ACTIVE, give_role
from worker.reports.rows import Filters, photo_rows
from worker.reports.summary import source_summary
from worker.storage.sources import Source, parse_source

SERVICES = ("database_url", "broker_url", "storage_url", "sqs_queue_url", "alert_webhook_url")
PHOTOS_LISTED = 25


def run_demo(
    settings: Settings,
    photos: str | None,
    show: Callable[[dict[str, Any], list[dict[str, Any]]], None],
    port: int | None,
) -> None:
    """Scores photos in a scratch ledger and shows the result.

    With a `port`, ends by serving the desk until interrupted.
    """
    require_networks()
    source = parse_source(photos) if photos else None
    listener = listen("127.0.0.1", port) if port else None
    with tempfile.TemporaryDirectory(prefix="cropclaim-demo-") as scratch:
        settings = settings.model_copy(update={"home": Path(scratch).resolve(), "watch": ()} | dict.fromkeys(SERVICES))
        db, manifest = open_database(settings), None
        if source is None:
            print(
                "These photos are synthetic: drawn by a program. They show how cropclaim works, not how accurate it is."
            )
            # The export of a bundle that is thrown away need not be kept either.
            settings = settings.model_copy(update={"cache": settings.home / "cache"})
            source, manifest = _synthetic_season(db, settings)
            script.set_up(db)
        summary = score_source(db, settings, source, manifest, None)
        if manifest:
            script.work_ended_season(db)
            print(script.NOTE)
        with db.read() as connection:
            summary |= source_summary(connection, source)
            show(summary, nlargest(PHOTOS_LISTED, photo_rows(connection, Filters(source))[1], key=_damage_score))
        if listener:
            with db.write() as connection:
                add_user(connection, "demo", Role.ADMIN, password := new_password(), "demo")
            print(
                f"\nOpen http://127.0.0.1:{port} and sign in as demo with password {password}\nCtrl-C ends the demo.",
                flush=True,
            )
            run_server(settings, listener)


def _damage_score(photo: dict[str, Any]) -> float:
    """The score by which the demo lists photos. That of an unrecognised photo means nothing, so it comes last."""
    return float(photo["p_damaged"]) if photo["crop"] else -1


def _synthetic_season(db: Database, settings: Settings) -> tuple[Source, ClaimManifest]:
    from training.data.layouts import read_data
    from training.presets import PRESETS
    from training.train import Recipe, train
    from worker.inference.devices import torch_device

    data = read_data(draw_training_set(settings.home / "training"))
    bundle = train(data, settings.home / "tiny", Recipe(PRESETS["tiny"]), torch_device(settings.device))
    name = registry.register(db, settings, bundle)
    with db.write() as connection:
        give_role(connection, ACTIVE, name, "demo", "trained on synthetic photos")
    manifest = read_manifest(draw_claims(claims := settings.home / "synthetic-claims"))
    return parse_source(str(claims)), manifest
