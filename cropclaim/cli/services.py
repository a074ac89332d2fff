"""Commands that run the service, and look after it."""

from pathlib import Path
from secrets import token_hex
from typing import Annotated

import typer

from cropclaim.cli.common import AsJson, connect, counts, report, say, start

CeleryOptions = Annotated[
    list[str] | None, typer.Argument(metavar="[CELERY OPTIONS]", help="Passed on to Celery, such as -Q scoring.")
]


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    host: Annotated[str, typer.Option(help="Put TLS in front of any address but this one.")] = "127.0.0.1",
) -> None:
    """Run the review desk and the API. With no broker, also score and run the periodic jobs."""
    from cropclaim.web.server import listen, run_server

    run_server(start(service=True), listen(host, port))


def worker(celery_options: CeleryOptions = None) -> None:
    """Score photos and run the periodic jobs: as `celery -A worker.app worker`, or with no broker by itself."""
    settings = start(service=True)
    if settings.broker_url or celery_options:
        # Containers may share a hostname and a process id, and Celery's `inspect` needs names that differ.
        name = f"cropclaim-{token_hex(3)}@%h"
        _run_celery("worker", "--hostname", name, "--without-gossip", "--without-mingle", *celery_options or ())
    else:
        from worker.embedded import run_embedded

        run_embedded(settings)


def beat(celery_options: CeleryOptions = None) -> None:
    """Run `celery -A worker.app beat`, which has the workers recalibrate tau, list sources and settle claims."""
    _run_celery("beat", *celery_options or ())


def _run_celery(*arguments: str) -> None:
    from celery.bin.celery import celery

    from worker.broker import check_broker

    # Before Celery starts, so that its own warnings do not bury the cause.
    check_broker(start(service=True))
    celery.main(["--app", "worker.app", "--quiet", *arguments], prog_name="celery")


def doctor(
    worker: Annotated[
        bool, typer.Option("--worker", help="Only check that a worker on this machine makes progress.")
    ] = False,
    beat: Annotated[bool, typer.Option("--beat", help="Only check that a beat on this machine sends tasks.")] = False,
    as_json: AsJson = False,
) -> None:
    """Check the database, broker, buckets, bundle and GPU, and say how to fix each."""
    from cropclaim.doctor import examine

    checks = examine(start(), worker, beat)
    lines = [f"{'ok  ' if c['ok'] else 'FAIL'}  {c['check']}: {c['found']} {c['fix']}".rstrip() for c in checks]
    report(checks, as_json, lambda _: say(*lines))
    if not all(check["ok"] for check in checks):
        raise typer.Exit(1)


def migrate(
    from_embedded: Annotated[
        bool, typer.Option("--from-embedded", help="Copy the ledger in CROPCLAIM_HOME into an empty Postgres.")
    ] = False,
) -> None:
    """Bring the database's schema up to date, and make the buckets that the settings name."""
    from worker.admin.moving import move_to_postgres
    from worker.storage.sources import create_buckets

    db, settings = connect()
    create_buckets(settings)
    if from_embedded:
        counts("Rows copied", move_to_postgres(db, settings), most=100)
    say("The database is up to date.")


def secrets(file: Path = typer.Argument(Path(".env"))) -> None:  # noqa: B008
    """Write the random secrets that docker-compose.yml needs. An existing file is never overwritten."""
    from cropclaim.secrets import write_secrets

    write_secrets(file)
    say(f"Wrote {file}. Keep a copy with your backups.")
