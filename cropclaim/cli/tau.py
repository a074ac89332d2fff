"""The threshold, its evidence and its cost."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cropclaim.cli.common import AsJson, author, connect, connect_settled, listed, report, say, table
from cropclaim.wording import decimal, percent, review_load_in_words

if TYPE_CHECKING:
    from schemas.reports import GroupOverview, TauOverview

app = typer.Typer()


@app.command()
def show(as_json: AsJson = False) -> None:
    """Show the certificates in force, or what is missing for one."""
    from worker.calibration.overview import tau_overview
    from worker.policy.registry import active_bundle

    db, settings = connect()
    active_bundle(db, settings)
    with db.read() as connection:
        report(tau_overview(connection), as_json, _show_overview)


@app.command()
def recalibrate(as_json: AsJson = False) -> None:
    """Certify tau now, on the recent blind audits."""
    from worker.calibration import versions
    from worker.policy.registry import active_bundle

    db, settings = connect()
    active_bundle(db, settings)
    versions.recalibrate(db, author())
    show(as_json)


@app.command("set")
def set_(
    value: Annotated[str, typer.Argument(help="The highest tau to use, or 'none' to lift the limit.")],
    reason: Annotated[str, typer.Option(help="Kept in the log.")] = "",
    as_json: AsJson = False,
) -> None:
    """Make clearing stricter than the certificates. It cannot be made looser."""
    from schemas.errors import BadInput
    from worker.calibration.versions import set_ceiling
    from worker.policy.registry import active_bundle

    try:
        ceiling = None if value.lower() == "none" else float(value.replace(",", "."))
    except ValueError:
        raise BadInput(f"{value!r} is not a number from 0 to 1, nor 'none'.") from None
    db, settings = connect()
    active_bundle(db, settings)
    set_ceiling(db, ceiling, author(), reason)
    show(as_json)


@app.command()
def rollback(as_json: AsJson = False) -> None:
    """Undo the last `tau set`."""
    from worker.calibration.versions import roll_back

    roll_back(connect()[0], author())
    show(as_json)


@app.command()
def history(as_json: AsJson = False) -> None:
    """List the tau versions, newest first."""
    from worker.policy.current import recent_versions

    with connect()[0].read() as connection:
        versions = recent_versions(connection, 1000)
    rows = [
        (
            v.id,
            f"{v.created_at:%Y-%m-%d %H:%M}",
            v.author,
            v.bundle,
            sum(c.tau is not None for c in v.certificates),
            v.ceiling,
            v.note,
        )
        for v in versions
    ]
    headers = ["version", "made", "by", "bundle", "groups certified", "set to", "note"]
    report([version.model_dump(mode="json") for version in versions], as_json, lambda _: table(headers, rows))


@app.command()
def plan(
    file: Annotated[
        Path | None, typer.Argument(help="Columns p_damaged, damaged and maybe claim. Default: the audits.")
    ] = None,
    floor: Annotated[
        float | None, typer.Option(min=0.5, max=0.999, help="Recall floor. Default: the policy's.")
    ] = None,
    confidence: Annotated[float | None, typer.Option(min=0.8, max=0.999)] = None,
    claims_a_week: Annotated[
        float | None, typer.Option(min=0, help="Default: the ledger's rate, or 1,000 for FILE.")
    ] = None,
    review_minutes: Annotated[float | None, typer.Option(min=0)] = None,
    claim_columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="Columns that together name a claim.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show recall against review load, and what a floor costs in agronomist-hours."""
    from worker.calibration import planning
    from worker.calibration.overview import plan_from_audits
    from worker.policy.programme import current_policy

    given = {"recall_floor": floor, "confidence": confidence, "review_minutes": review_minutes}
    with connect_settled()[0].read() as connection:
        policy = current_policy(connection).model_copy(update={k: v for k, v in given.items() if v is not None})
        if file:
            scores = planning.read_scores(file, listed(claim_columns))
            planned = planning.plan(scores, policy, 1000 if claims_a_week is None else claims_a_week)
        else:
            planned = plan_from_audits(connection, policy, claims_a_week)
    report(planned, as_json, _show_plan)


def _show_overview(tau: "TauOverview") -> None:
    if version := tau.version:
        whose = f"by {version.author}, for bundle {version.bundle}"
        say(f"Tau version {version.id}, {whose}, until {version.expires_at.date()}.")
        if version.ceiling is not None:
            say(f"Set by hand to at most {version.ceiling:g}.")
    if not tau.certified:
        say(f"No certificate. {tau.why_not}", f"Every claim is reviewed. The bundle's own tau is {tau.bundle_tau:.3f}.")
    floor = f"Floor {percent(tau.recall_floor)} at {percent(tau.confidence, 0)} confidence."
    say(f"{floor} {percent(tau.audit_share)} of claims are audited.")
    if tau.groups:
        say("")
        shares = ["recall at least", "review load", "damaged among cleared"]
        table(["group", "audits", "damaged", "tau", *shares, "fast track", ""], map(_group_row, tau.groups))


def _group_row(group: "GroupOverview") -> list[object]:
    shares = map(percent, (group.recall_bound, group.expert_load, group.damaged_among_cleared))
    counted = (group.group, group.audits, group.damaged)
    return [*counted, decimal(group.tau, 4), *shares, decimal(group.fast_track, 4), group.why_not]


def _show_plan(p: dict[str, Any]) -> None:
    if "review_load" in p:
        say(review_load_in_words(p["review_load"]), "")
    say(f"{p['claims']:,} claims, {p['damaged']:,} damaged, {p['unlabelled']:,} without a label.")
    if p["tau"] is None:
        say(
            f"No certificate at a floor of {percent(p['floor'])}: "
            f"it needs {p['more_damaged_needed']} more damaged claims."
        )
    else:
        say(
            f"Tau {p['tau']:.4f} keeps recall above {percent(p['recall_bound'])} "
            f"with {percent(p['confidence'], 0)} confidence."
        )
    say("This holds only for independent claims, drawn at random, that the model was not trained on.", "")
    hours = f"hours a week for {p['claims_a_week']:,.0f} claims"

    def cells(point: dict[str, Any]) -> list[str]:
        shares = (percent(point[name]) for name in ("recall", "expert_load", "damaged_among_cleared"))
        return [decimal(point["tau"], 4), *shares, decimal(point["hours_a_week"], 1)]

    headers = ["tau", "recall seen", "review load", "damaged among cleared", hours]
    table(["floor", *headers], ([percent(point["floor"]), *cells(point)] for point in p["floors"]))
    say("")
    table(headers, map(cells, p["sweep"][2:-1:2]))
