"""Commands that take photos in."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from cropclaim.cli.common import AsJson, BundleOption, author, connect, counts, pairs, report, say, start, table
from cropclaim.wording import several, spoken
from schemas.errors import BadInput

if TYPE_CHECKING:
    from worker.intake.manifest import ClaimManifest

SourceArgument = Annotated[str, typer.Argument(help="A folder, a ZIP file or s3://bucket/prefix.")]
ManifestOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table, or a survey tool's export, that ties photos to claims.")
]
Columns = Annotated[
    list[str] | None, typer.Option("--column", metavar="FIELD=HEADER", help="Your header for a manifest field.")
]
Order = Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="How to read dates such as 03/04/2026.")]


def score(
    source: SourceArgument,
    model: BundleOption = None,
    manifest: ManifestOption = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a row a photo: .csv, .jsonl or .xlsx.")
    ] = None,
    column: Columns = None,
    date_order: Order = None,
    as_json: AsJson = False,
) -> None:
    """Score what is new or changed in SOURCE, and report all of it."""
    from cropclaim.scoring import score_source
    from worker.reports.rows import Filters, photo_rows
    from worker.spreadsheets.writing import check_destination, write_table
    from worker.storage.sources import parse_source

    parsed, listed = parse_source(source), _manifest(manifest, column, date_order)
    if out:
        check_destination(out)
        if manifest and out.resolve() == manifest.resolve():
            raise BadInput("--out would overwrite the manifest. Choose another name.")
    db, settings = connect()
    summary = score_source(db, settings, parsed, listed, model)
    if out:
        with db.read() as connection:
            write_table(out, *photo_rows(connection, Filters(parsed)))
    report(summary | {"out": out and str(out)}, as_json, show_summary)


def import_(
    source: Annotated[str | None, typer.Argument(help="A folder, a ZIP file or s3://bucket/prefix.")] = None,
    manifest: ManifestOption = None,
    column: Columns = None,
    date_order: Order = None,
    as_json: AsJson = False,
) -> None:
    """Enter SOURCE's photos and manifest in the ledger, without waiting for their scores.

    With a manifest and no SOURCE, enrol or correct its claims.
    """
    from cropclaim.scoring import import_source
    from worker.storage.sources import parse_source

    def show(imported: dict[str, Any]) -> None:
        say(f"{several(imported['photos'], 'photo')}, {imported['new']:,} new.")
        _show_intake(imported)

    if source is None:
        _enrol(_manifest(manifest, column, date_order), as_json)
    else:
        parsed, listed = parse_source(source), _manifest(manifest, column, date_order)
        report(import_source(*connect(), parsed, listed), as_json, show)


def _enrol(manifest: "ClaimManifest | None", as_json: bool) -> None:
    from worker.intake.enrolling import enrol_manifest
    from worker.intake.importing import Sender

    if not manifest:
        raise BadInput("Give a source, a --manifest or both.")
    receipt = enrol_manifest(*connect(), manifest, Sender(author()))
    left_out = f" Left out {receipt.erased:,} that had been erased." if receipt.erased else ""
    told = f"Enrolled or corrected {several(len(receipt.claim_ids), 'claim')}.{left_out}"
    report({"claims": len(receipt.claim_ids), "erased_claims": receipt.erased}, as_json, lambda _: say(told))


def demo(
    photos: Annotated[
        str | None, typer.Argument(help="Your photos. Without them, a synthetic season is drawn.")
    ] = None,
    serve: Annotated[
        bool | None, typer.Option("--serve/--no-serve", help="End with the review desk open. Default: on a terminal.")
    ] = None,
    port: int = 8000,
) -> None:
    """Try cropclaim in a scratch ledger of its own."""
    from cropclaim.demo.tour import run_demo

    def show(summary: dict[str, Any], first: list[dict[str, Any]]) -> None:
        say("", "The photos likeliest to show damage")
        table(["photo", "view", "crop", "score", "outcome", "condition"], map(_photo_cells, first))
        if summary["photos"] > len(first):
            say("...")
        say("")
        show_summary(summary)

    if serve is None:
        serve = sys.stdout.isatty()
    run_demo(start(), photos, show, port if serve else None)


def _photo_cells(photo: dict[str, Any]) -> list[Any]:
    condition = spoken(photo["condition"])
    if condition and photo["outcome"] == "uncertain":
        condition = f"perhaps {condition}"
    score = None if photo["p_damaged"] is None or not photo["crop"] else f"{photo['p_damaged']:.2f}"
    return [
        photo["photo"][-48:],
        photo["view"],
        spoken(photo["crop"]) or None,
        score,
        photo["outcome"],
        condition or None,
    ]


def show_summary(summary: dict[str, Any]) -> None:
    say(f"{several(summary['photos'], 'photo')} in {summary['source']}, {summary['scored']:,} scored now.")
    counts("Photos", summary["outcomes"] | {"flagged, of those above": summary["flagged"]})
    counts("Damage found", {spoken(name): number for name, number in summary["conditions"].items()})
    counts("Ranked by descriptions alone", {spoken(name): number for name, number in summary["described"].items()})
    counts("To be taken again", summary["retakes"])
    counts("Claims", {spoken(name): number for name, number in summary["claims"].items()})
    _show_intake(summary)
    if summary["outcomes"]["unrecognised"] + sum(summary["described"].values()) > summary["photos"] / 2:
        say("", "The model has seen no labelled photo like most of these, so people decide, and any cause is a guess.")
        say("Once some claims are assessed, `cropclaim train --from-reviews` learns from them.")
    if summary.get("out"):
        say("", f"Wrote {summary['out']}.")


def _show_intake(imported: dict[str, Any]) -> None:
    if skipped := imported["other_files"]:
        say("", f"Skipped {several(skipped, 'file')} that are not photos, such as {imported['first_other_files'][0]}.")
    counts("Images set aside", imported["set_aside"])
    if imported["manifest"] and not imported["manifest"]["claims"]:
        say("", "The manifest lists no claim.")
    if imported["erased"] or imported["erased_claims"]:
        left_out = f"{several(imported['erased'], 'photo')} and {several(imported['erased_claims'], 'listed claim')}"
        say("", f"Left out {left_out} that had been erased.")
    if (found := imported["manifest"]) and found["rows_without_photo"]:
        say("", f"Manifest rows without a photo: {found['rows_without_photo']:,} (`cropclaim export --rows unmatched`)")
        say(
            *(
                f"  {r['manifest']}, line {r['line']}: {r['photo'] or r['claim']}: {r['problem']}"
                for r in found["first_rows"]
            )
        )
    if found and found["photos_without_row"]:
        say(
            "",
            f"Photos without a manifest row: {found['photos_without_row']:,}",
            *(f"  {p}" for p in found["first_photos"]),
        )


def _manifest(
    path: Path | None, columns: list[str] | None, order: Literal["dmy", "mdy"] | None
) -> "ClaimManifest | None":
    from worker.intake.surveys import read_manifest

    if not path and (columns or order):
        raise BadInput("--column and --date-order describe a manifest. Name it with --manifest.")
    return read_manifest(path, pairs(columns), order) if path else None
