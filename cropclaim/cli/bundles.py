"""Which bundle decides."""

from typing import Annotated, Any

import typer

from cropclaim.cli.common import AsJson, author, connect, report, say, table
from cropclaim.wording import decimal, percent, several

app = typer.Typer()
BUNDLE_HELP = "field, starter, a folder, an s3:// prefix or a registered name."
Rescore = Annotated[bool, typer.Option("--rescore", help="Also score unsettled claims again.")]


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List the registered bundles."""
    from worker.policy.registry import active_bundle, list_bundles

    db, settings = connect()
    active_bundle(db, settings)
    with db.read() as connection:
        bundles = list_bundles(connection)
    rows = [
        (b["name"], b["role"] or "", f"{b['registered_at']:%Y-%m-%d}", b["head"], ", ".join(b["crops"]))
        for b in bundles
    ]
    report(bundles, as_json, lambda _: table(["name", "role", "registered", "head", "crops"], rows))


@app.command()
def shadow(
    bundle: Annotated[
        str | None, typer.Argument(help=f"{BUNDLE_HELP} Without it, report on the current trial.")
    ] = None,
    stop: Annotated[bool, typer.Option("--stop", help="End the trial.")] = False,
    as_json: AsJson = False,
) -> None:
    """Have a bundle score live and audited photos without deciding, and compare it with the active one."""
    from worker.admin import promotion

    db, settings = connect()
    if stop:
        promotion.end_trial(db, author())
        report({"shadow": None}, as_json, lambda _: say("No bundle is in shadow."))
    else:
        report(promotion.trial(db, settings, bundle, author()), as_json, _show_comparison)


@app.command()
def promote(
    bundle: Annotated[str, typer.Argument(help=BUNDLE_HELP)],
    force: Annotated[bool, typer.Option("--force", help="Promote it even if it does worse. Needs --reason.")] = False,
    reason: Annotated[str, typer.Option(help="Kept in the log.")] = "",
    rescore: Rescore = False,
    as_json: AsJson = False,
) -> None:
    """Make a bundle the active one, unless it does worse on the same audits."""
    from worker.admin import promotion

    db, settings = connect()
    compared = promotion.promote(db, settings, bundle, author(), reason, force)
    _report_change(compared | {"active": compared["candidate"]}, rescore, as_json)


@app.command()
def rollback(rescore: Rescore = False, as_json: AsJson = False) -> None:
    """Go back to the bundle that was active before."""
    from worker.admin import promotion

    _report_change({"active": promotion.roll_back(connect()[0], author())}, rescore, as_json)


@app.command("rescore")
def rescore_(as_json: AsJson = False) -> None:
    """Score the photos of unsettled claims again with the active bundle. Earlier decisions are kept."""
    done = _rescore()
    report({"rescored": done}, as_json, lambda _: say(f"Scored or queued {several(done, 'photo')}."))


def _rescore() -> int:
    from worker.admin.promotion import rescore_unsettled

    return rescore_unsettled(*connect())


def _report_change(content: dict[str, Any], rescore: bool, as_json: bool) -> None:
    def show(_: object) -> None:
        say(f"Bundle {content['active']} is active from the next batch.", "It clears claims only once it is certified.")
        if content.get("audits") == 0:
            say("There were no answered audits to compare it on.")
        if rescore:
            say(f"Scored or queued {several(content['rescored'], 'photo')} again.")

    content["rescored"] = _rescore() if rescore else 0
    report(content, as_json, show)


def _show_comparison(c: dict[str, Any]) -> None:
    say(f"{c['candidate']} and the active {c['active']} agree on {percent(c['agreement'])} of {c['photos']:,} photos.")
    say(f"{c['audits']:,} answered audits were scored by both, {c['damaged_audits']:,} of them damaged.", "")
    rows = (
        [
            side,
            *(
                percent(c[side + "_figures"][n])
                for n in ("recall", "healthy_passed", "review_load", "expert_load", "unrecognised")
            ),
            decimal(c[side + "_figures"]["hours"], 1),
            decimal(c[side + "_figures"]["auroc"]),
        ]
        for side in ("active", "candidate")
    )
    table(
        ["", "recall", "healthy passed", "review load", "expert load", "unrecognised", "hours to come", "AUROC"], rows
    )
    if c["worse"]:
        say("", f"It does worse: {c['worse']}")
