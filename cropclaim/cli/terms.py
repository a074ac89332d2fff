"""Each season's covered perils and payouts, and the peril of each cause."""

from typing import TYPE_CHECKING, Annotated

import typer

from cropclaim.cli.common import AsJson, author, connect_settled, pairs, report, say, table
from cropclaim.wording import several

if TYPE_CHECKING:
    from schemas.payments import TermsOverview

app = typer.Typer()


@app.command()
def show(as_json: AsJson = False) -> None:
    """Show each season's terms, and the causes that were mapped or need to be."""
    from worker.payments.terms import terms_overview

    with connect_settled()[0].read() as connection:
        report(terms_overview(connection), as_json, _show)


def _show(overview: "TermsOverview") -> None:
    from schemas.perils import Peril
    from worker.policy.programme import as_text

    named = [(one.season or "(assessed with no season)", one.terms) for one in overview.seasons]
    rows = [
        (season, *(text or None for text in as_text(terms).values()))
        for season, terms in [*named, ("(any other)", overview.default)]
    ]
    table(["season", *as_text(overview.default)], rows)
    say("", f"Perils: {', '.join(Peril)}")
    say(*(f"{cause} is mapped to {peril}" for cause, peril in overview.mapped_causes.items()))
    say(*(f"{cause} maps to no peril, and holds its claims" for cause in overview.unmapped_causes))


@app.command("set")
def set_(
    season: Annotated[str, typer.Argument(help='The season, or "" for the assessed claims that have none.')],
    changes: Annotated[list[str], typer.Argument(metavar="RULE=VALUE...")],
    as_json: AsJson = False,
) -> None:
    """Change one season's terms, such as uncovered_perils=weeds payout_threshold=20 payout_bands=20:25,50:100."""
    from schemas.checking import checked
    from schemas.payments import SeasonTerms
    from worker.payments.terms import change_terms

    season = checked(SeasonTerms, {"season": season, "terms": {}}).season
    claims = connect_settled()[0].transact(
        lambda connection: change_terms(connection, season, pairs(changes), author())
    )
    show(as_json)
    _say_resettled(claims, as_json)


@app.command("map")
def map_(cause: str, peril: str, as_json: AsJson = False) -> None:
    """Say which peril a cause falls under, in every season."""
    from schemas.checking import checked
    from schemas.payments import CauseMapping
    from worker.payments.terms import map_cause

    mapping = checked(CauseMapping, {"cause": cause, "peril": peril})
    claims = connect_settled()[0].transact(lambda connection: map_cause(connection, mapping, author()))
    show(as_json)
    _say_resettled(claims, as_json)


def _say_resettled(claims: int, as_json: bool) -> None:
    if not as_json:
        say("", f"Worked out {several(claims, 'assessed claim')} again.")
