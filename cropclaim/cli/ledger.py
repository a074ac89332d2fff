"""Commands that read the ledger, or act on what is in it."""

import sys
from datetime import UTC, datetime, time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cropclaim.cli.common import (
    AsJson,
    ClaimArgument,
    ForExcel,
    author,
    connect,
    connect_settled,
    counts,
    report,
    say,
    table,
)
from cropclaim.wording import duration, job_result, percent, review_load_in_words, several, spoken
from schemas.errors import BadInput
from schemas.labels import ClaimStatus, Outcome, PhotoState

if TYPE_CHECKING:
    from schemas.reports import Status

Day = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="By the day received, in UTC, inclusive.")]


def status(as_json: AsJson = False) -> None:
    """Show where every file went, the queue, expert load, workers and periodic jobs."""
    from worker.reports.status import status

    db, settings = connect_settled()
    with db.read() as connection:
        report(status(connection, settings), as_json, _show_status)


def _show_status(now: "Status") -> None:
    say(f"Received {now.received:,} = decided {now.decided:,} + waiting {now.waiting:,} + failed {now.failed:,}")
    if oldest := now.oldest_waiting:
        say(f"Oldest waiting photo: {oldest.photo}, for {duration(oldest.seconds)}")
    if now.rows_without_photo:
        say(f"Manifest rows without a photo: {now.rows_without_photo:,}")
    load = now.expert_load
    say(f"Expert load, last {load.days} days: {percent(load.share)} ({load.routed:,} of {load.seen:,})")
    say(review_load_in_words(now.review_load))
    say(f"Bundle: {now.model or 'none yet'}" + (f", with {now.shadow_model} in shadow" if now.shadow_model else ""))
    say(f"Workers: {len(now.workers)}", *(f"  {worker.id} ({worker.runtime})" for worker in now.workers))
    counts("Waiting because", now.waiting_because)
    counts("Failed because", now.failed_because)
    counts("Claims", {spoken(name): number for name, number in now.claims.items()})
    counts(f"Queue, oldest {duration(now.oldest_queued_seconds)}", {spoken(t): n for t, n in now.queue.items()})
    if now.jobs:
        say("")
        runs = ((job.job, f"{job.started_at:%Y-%m-%d %H:%M:%S}", job.state, job_result(job)) for job in now.jobs)
        table(["Periodic job", "last started, UTC", "state", "result"], runs)
    say(*(f"Alert: {alert}" for alert in now.alerts))


def export(
    file: Annotated[
        Path | None, typer.Argument(help="Ends in .csv, .jsonl or .xlsx. Default: CSV on standard output.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="The same as FILE.")] = None,
    rows: Annotated[
        Literal["photos", "claims", "unmatched", "retakes", "watch"],
        typer.Option(
            help="Unmatched: manifest rows with no photo. Retakes: photos due or to take again. Watch: the watch list."
        ),
    ] = "photos",
    source: Annotated[str | None, typer.Option(help="Only what this folder, ZIP or prefix holds now.")] = None,
    claim: str | None = None,
    status: ClaimStatus | None = None,
    outcome: Outcome | None = None,
    state: PhotoState | None = None,
    crop: str | None = None,
    region: str | None = None,
    season: str | None = None,
    flagged: Annotated[bool, typer.Option("--flagged")] = False,
    since: Day = None,
    until: Day = None,
    for_excel: ForExcel = False,
    as_json: Annotated[bool, typer.Option("--json", help="JSON Lines on standard output.")] = False,
) -> None:
    """Write photo or claim rows, with filters."""

    from schemas.review import Visit, Watched
    from worker.intake.mismatches import unmatched_rows
    from worker.reports.rows import Filters, claim_rows, photo_rows
    from worker.review.retakes import retakes
    from worker.review.watching import watch_list
    from worker.spreadsheets.writing import write_csv, write_jsonl, write_table
    from worker.storage.sources import parse_source

    days = (since and since.replace(tzinfo=UTC), until and datetime.combine(until, time.max, UTC))
    filters = Filters(
        parse_source(source) if source else None, claim, status, outcome, state, crop, region, season, flagged, *days
    )
    with connect_settled()[0].read() as connection:
        if rows == "unmatched":
            found = connection.execute(unmatched_rows(filters.source))
            content: Any = (list(found.keys()), found.mappings())
        elif rows == "retakes":
            content = list(Visit.model_fields), map(dict, filters.among(connection, retakes(connection)))
        elif rows == "watch":
            content = list(Watched.model_fields), map(dict, filters.among(connection, watch_list(connection, 0, None)))
        elif rows == "claims":
            content = claim_rows(connection, filters)
        else:
            content = photo_rows(connection, filters)
        if path := file or out:
            write_table(path, *content, for_excel=for_excel)
        elif as_json:
            write_jsonl(sys.stdout, *content)
        else:
            write_csv(sys.stdout, *content)


def retry(
    source: Annotated[str | None, typer.Argument(help="Only failures in this source.")] = None, as_json: AsJson = False
) -> None:
    """Put failed photos back in the queue."""
    import sqlalchemy as sa

    from worker.broker import wake_workers
    from worker.intake.places import in_source
    from worker.scoring.queue.requeue import retry_failed
    from worker.storage.sources import parse_source

    db, settings = connect()
    if requeued := retry_failed(db, in_source(parse_source(source)) if source else sa.true()):
        wake_workers(settings)
    then = " A worker, `cropclaim serve` or the next `cropclaim score` will score them." if requeued else ""
    report({"requeued": requeued}, as_json, lambda _: say(f"Requeued {several(requeued, 'photo')}.{then}"))


def explain(
    claim: ClaimArgument,
    replay: Annotated[bool, typer.Option("--replay", help="Score the stored photos again and compare.")] = False,
    pack: Annotated[Path | None, typer.Option(metavar="ZIP", help="Write an evidence pack.")] = None,
    as_json: AsJson = False,
) -> None:
    """Tell who or what decided each step of a claim, and on what."""
    from worker.claims.search import claim_named
    from worker.reports.story import story

    db, settings = connect_settled()
    with db.read() as connection:
        told = story(connection, claim_named(connection, claim))
    if replay:
        from worker.scoring.replay import replay_claim

        told["replay"] = replay_claim(db, settings, told["claim"]["claim_id"])
    if pack:
        from cropclaim.evidence import write_pack

        told["missing_photos"] = write_pack(db, settings, told, pack, author())

    def show(_: object) -> None:
        say(
            told["headline"],
            told["account"],
            "",
            *(f"{step['at']:%Y-%m-%d %H:%M}  {step['text']}" for step in told["steps"]),
        )
        if replay:
            say("", *(f"Replay of {one['photo']}: {one['result']}" for one in told["replay"]))
        if pack:
            say("", f"Wrote {pack}. Check it anywhere with `cropclaim verify`.")
            say(*(f"{name} is no longer stored, so the pack is incomplete." for name in told["missing_photos"]))

    report(told, as_json, show)
    if any(one["same"] is False for one in told.get("replay", [])):
        raise typer.Exit(1)


def verify(
    pack: Annotated[Path, typer.Argument(help="An evidence pack from `explain --pack`.")], as_json: AsJson = False
) -> None:
    """Check an evidence pack, with no database and no network."""
    from cropclaim.evidence import verify_pack

    report(verify_pack(pack), as_json, lambda found: say(*found["checks"], f"SHA-256 of the pack: {found['sha256']}"))


def erase(
    farmer: Annotated[str | None, typer.Option(help="Every claim of the farmer with this id or name.")] = None,
    claim: Annotated[str | None, typer.Option(help="One claim.")] = None,
    older_than: Annotated[
        int | None,
        typer.Option(metavar="DAYS", min=1, help="Settled claims that are owed nothing, with no newer photo."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Delete photos from storage and personal fields from the ledger, leaving an anonymous trace."""
    from worker.admin import erasure
    from worker.claims.search import claim_named

    if sum(choice is not None for choice in (farmer, claim, older_than)) != 1:
        raise BadInput("Give one of --farmer, --claim and --older-than.")
    db, settings = connect_settled()
    with db.read() as connection:
        if older_than:
            ids = erasure.claims_older_than(connection, older_than)
        else:
            ids = erasure.claims_of_farmer(connection, farmer) if farmer else [claim_named(connection, claim or "")]
        if owed := erasure.still_owed(connection, ids):
            say(f"Due or held, and never paid once erased: {several(owed, 'claim')}.")
    if ids and not yes:
        typer.confirm(
            f"Delete the photo files and personal fields of {several(len(ids), 'claim')} for good?", abort=True
        )
    archives = erasure.erase_claims(db, settings, ids, author())
    say(f"Erased {several(len(ids), 'claim')}.", *(f"{path} still holds their photos. Delete it." for path in archives))
