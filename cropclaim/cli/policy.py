"""The programme's rules: floors, audit shares, covered perils and seasons."""

import json
from typing import Annotated

import typer

from cropclaim.cli.common import AsJson, author, connect, pairs, report, say, table

app = typer.Typer()


@app.command()
def show(as_json: AsJson = False) -> None:
    """Show every rule and its value."""
    from worker.policy.programme import as_text, current_policy

    with connect()[0].read() as connection:
        policy = current_policy(connection)
    rows = [(name, text, type(policy).model_fields[name].description) for name, text in as_text(policy).items()]
    report(json.loads(policy.model_dump_json()), as_json, lambda _: table(["rule", "value", "meaning"], rows))


@app.command("set")
def set_(changes: Annotated[list[str], typer.Argument(metavar="RULE=VALUE...")], as_json: AsJson = False) -> None:
    """Change rules, such as quiet_days=10 uncovered_perils=weeds,animals seasons=LR2026:2026-03-01:2026-08-31."""
    from schemas.terms import Terms
    from worker.claims.refresh import catch_up
    from worker.policy.programme import change_policy
    from worker.policy.terms import terms_versions

    db, _ = connect()
    db.transact(lambda connection: change_policy(connection, pairs(changes), author()))
    catch_up(db)
    show(as_json)
    with db.read() as connection:
        seasons = dict.fromkeys(version.season or '""' for version in terms_versions(connection))
    if seasons and not as_json and pairs(changes).keys() & Terms.model_fields:
        say(
            "", f"These seasons keep their own terms: {', '.join(seasons)}. `cropclaim terms set SEASON` changes one's."
        )
