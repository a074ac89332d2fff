"""Every command, in the order that --help lists them."""

from collections.abc import Callable
from typing import Annotated

import typer

from cropclaim.cli import bundles, claims, learning, ledger, payments, people, policy, scoring, services, tau, terms

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": scoring.demo,
    "score": scoring.score,
    "import": scoring.import_,
    "serve": services.serve,
    "worker": services.worker,
    "beat": services.beat,
    "status": ledger.status,
    "export": ledger.export,
    "retry": ledger.retry,
    "explain": ledger.explain,
    "verify": ledger.verify,
    "pay": payments.pay,
    "batches": payments.batches,
    "returned": payments.returned,
    "report": payments.season_report,
    "erase": ledger.erase,
    "train": learning.train,
    "evaluate": learning.evaluate,
    "compare": learning.compare,
    "add-crop": learning.add_crop,
    "describe": learning.describe,
    "doctor": services.doctor,
    "migrate": services.migrate,
    "secrets": services.secrets,
}
GROUPS = {"claim": claims, "terms": terms, "model": bundles, "tau": tau, "policy": policy, "users": people}
for name, command in COMMANDS.items():
    app.command(name, context_settings={"ignore_unknown_options": name in ("worker", "beat")})(command)
for name, group in GROUPS.items():
    app.add_typer(group.app, name=name, help=group.__doc__, no_args_is_help=True)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("cropclaim"))
        raise typer.Exit


@app.callback()
def cropclaim(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Scores the photos behind crop-insurance claims, and knows when not to answer."""
