"""Commands that pay claims, and that report on a season's money."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cropclaim.cli.common import AsJson, ForExcel, author, connect, connect_settled, report, say, table
from cropclaim.wording import several, spoken, total_in_words
from schemas.errors import BadInput

if TYPE_CHECKING:
    from schemas.payments import BatchPreview, NewBatch, ReportRow
    from worker.db.database import Database


def pay(
    out: Annotated[Path | None, typer.Argument(help="Ends in .csv, .jsonl or .xlsx.")] = None,
    batch: Annotated[int | None, typer.Option(help="Write this earlier batch again instead of making one.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the totals and the held claims. Pay nothing.")
    ] = False,
    for_excel: ForExcel = False,
    as_json: AsJson = False,
) -> None:
    """Write what is due to each claim as a numbered batch."""
    from worker.payments.batches import batch_rows, last_batch
    from worker.payments.preview import preview_batch
    from worker.spreadsheets.writing import check_destination, write_table

    if dry_run and batch is None:
        with connect_settled()[0].read() as connection:
            return report(preview_batch(connection, author()), as_json, _show_preview)
    if dry_run or not out:
        raise BadInput("Give the file to write, or --dry-run alone.")
    check_destination(out)
    if out.exists():
        raise BadInput(f"{out} already exists, and may be an earlier batch. Choose another name.")
    db, _ = connect_settled()
    if batch is not None:
        with db.read() as connection:
            write_table(out, *batch_rows(connection, batch), for_excel=for_excel)
        return report({"batch": batch}, as_json, lambda _: say(f"Wrote batch {batch} to {out}."))
    made = _make_and_write(db, out, for_excel)
    with db.read() as connection:
        left, last = preview_batch(connection, author()), last_batch(connection)

    def show(_: object) -> None:
        say(
            f"Wrote batch {made.batch} to {out}." if made.batch else "No claim is due.",
            *map(total_in_words, made.totals),
        )
        if last and not made.batch:
            say(f"`cropclaim pay FILE --batch {last}` writes the last batch again.")
        if left.claims:
            say(f"Still due: {several(left.claims, 'claim')}. Make another batch.")
        if left.held or left.overpaid:
            say(f"Held: {len(left.held):,}. Overpaid: {len(left.overpaid):,}. `cropclaim pay --dry-run` says why.")

    return report(made.model_dump() | {"held": len(left.held), "overpaid": len(left.overpaid)}, as_json, show)


def _make_and_write(db: "Database", out: Path, for_excel: bool) -> "NewBatch":
    """The batch is made only if its file can be written, and the file appears only if the batch was made."""
    import tempfile

    from sqlalchemy import Connection

    from worker.payments.batches import batch_rows, make_batch
    from worker.spreadsheets.writing import write_table

    def make(connection: Connection) -> "NewBatch":
        made = make_batch(connection, author())
        if made.batch:
            write_table(draft, *batch_rows(connection, made.batch), for_excel=for_excel)
        return made

    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".") as folder:
        draft = Path(folder, out.name)
        if (made := db.transact(make)).batch:
            draft.replace(out)
    return made


def _show_preview(preview: "BatchPreview") -> None:
    from schemas.amounts import money

    say(f"The next batch would have {several(preview.claims, 'claim')}.", *map(total_in_words, preview.totals))
    for title, accounts in (("Held", preview.held), ("Overpaid", preview.overpaid)):
        if accounts:
            say("", title)
            rows = (
                (f"#{one.claim_id}", one.claim, one.season, one.due and money(one.due, one.currency), one.why_unpaid)
                for one in accounts
            )
            table(["number", "claim", "season", "due", "why"], rows)
    if preview.unmapped_causes:
        say("", f"Map these causes with `cropclaim terms map CAUSE PERIL`: {', '.join(preview.unmapped_causes)}")


def batches(as_json: AsJson = False) -> None:
    """List the payment batches."""
    from worker.payments.batches import list_batches

    with connect()[0].read() as connection:
        found = list_batches(connection)
    rows = [(one.id, f"{one.at:%Y-%m-%d %H:%M}", one.author, one.claims, one.returned) for one in found]
    report(
        [one._asdict() for one in found],
        as_json,
        lambda _: table(["batch", "made, UTC", "by", "claims", "returned"], rows),
    )


def returned(
    references: Annotated[list[str], typer.Argument(metavar="REFERENCE...", help="From a batch's reference column.")],
    reason: str = "",
    as_json: AsJson = False,
) -> None:
    """Mark transfers that failed, so that they are due again. If one reference is wrong, none is marked."""
    from cropclaim.cli.claims import show_accounts
    from schemas.checking import checked
    from schemas.payments import NewReturn
    from worker.payments.decisions import mark_returned

    db, _ = connect_settled()
    why = checked(NewReturn, {"reason": reason}).reason
    ids = db.transact(
        lambda connection: [mark_returned(connection, one, why, author()) for one in dict.fromkeys(references)]
    )
    show_accounts(db, ids, as_json)


def season_report(
    season: Annotated[str | None, typer.Option(help="Default: every season.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it as .csv, .jsonl or .xlsx.")] = None,
    as_json: AsJson = False,
) -> None:
    """Report plots, losses, amounts and days to payment, by season, crop and region."""
    from worker.reports import season as reports
    from worker.spreadsheets.writing import write_table

    with connect_settled()[0].read() as connection:
        rows = reports.season_report(connection, season)
    if out:
        write_table(out, *reports.report_table(rows), for_excel=True)
    report(rows, as_json, _show_report)


def _show_report(rows: "list[ReportRow]") -> None:
    def cells(row: "ReportRow") -> list[object]:
        losses = ", ".join(f"{peril} {number:,}" for peril, number in row.losses.items())
        amounts = [f"{amount:,.2f}" for amount in (row.owed, row.paid, row.due)]
        names = [name or None for name in (row.season, spoken(row.crop), row.region)]
        return [
            *names,
            row.plots,
            row.assessed,
            row.held,
            row.currency or None,
            *amounts,
            row.days_to_payment,
            losses or None,
        ]

    headers = [
        "season",
        "crop",
        "region",
        "plots",
        "settled",
        "held",
        "currency",
        "owed",
        "paid",
        "due",
        "days to pay",
        "losses",
    ]
    table(headers, map(cells, rows))
    if without := sum(row.paid_without_amount for row in rows):
        say("", f"Paid with no sum insured, and so in no amount above: {several(without, 'claim')}.")
