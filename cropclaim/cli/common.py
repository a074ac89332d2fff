"""What the commands share: their setting-up, their options and their ways of printing."""

import getpass
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from schemas.errors import BadInput

if TYPE_CHECKING:
    from schemas.settings import Settings
    from worker.db.database import Database

T = TypeVar("T")
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
ForExcel = Annotated[
    bool, typer.Option("--excel", help="Mark a CSV file as UTF-8, so that Excel shows every name right.")
]
ClaimArgument = Annotated[str, typer.Argument(help="The claim's id, or # and its number.")]
BundleOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="BUNDLE",
        help="field, starter, a folder, an s3:// prefix or a name. Default: the active bundle.",
    ),
]


def start(service: bool = False) -> "Settings":
    from schemas.settings import load_settings
    from worker.logs import configure_logs

    # huggingface_hub reads this when it is imported.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    settings = load_settings()
    configure_logs(settings.log_format, service)
    return settings


def connect(service: bool = False) -> tuple["Database", "Settings"]:
    from worker.db.database import open_database

    settings = start(service)
    return open_database(settings), settings


def connect_settled() -> tuple["Database", "Settings"]:
    """Connects, and first does what the settling job would, since no worker may be running."""
    from worker.claims.refresh import catch_up

    db, settings = connect()
    catch_up(db)
    return db, settings


def author() -> str:
    try:
        return f"cli:{getpass.getuser()}"
    except (KeyError, OSError):
        return f"cli:{os.getuid()}"


def pairs(written: Sequence[str] | None) -> dict[str, str]:
    if wrong := [one for one in written or () if "=" not in one]:
        raise BadInput(f"Write {wrong[0]!r} as NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in (one.partition("=") for one in written or ())}


def listed(written: str | None) -> list[str]:
    return [part.strip() for part in (written or "").split(",") if part.strip()]


def report(content: T, as_json: bool, show: Callable[[T], None]) -> None:
    """Prints a command's result: as JSON, or through `show` as text."""
    if as_json:
        print(json.dumps(content, indent=1, default=_plain))
    else:
        show(content)


def _plain(value: Any) -> Any:
    """A date, an amount, a model or a NumPy number in a form that JSON can hold."""
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, date):
        return value.isoformat()
    return value.model_dump() if hasattr(value, "model_dump") else value.item()


def printable(text: object) -> str:
    """File names and manifests must not be able to send control codes to a terminal."""
    return "".join(c if c.isprintable() else "?" for c in str(text))


def say(*lines: object) -> None:
    for line in lines:
        print(printable(line))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from tabulate import tabulate

    cells = [["-" if cell is None else printable(cell) for cell in row] for row in rows]
    print(tabulate(cells, list(map(printable, headers)), "plain", disable_numparse=True))


def counts(title: str, counted: Mapping[str, int], most: int = 12) -> None:
    if shown := [(name, number) for name, number in counted.items() if number]:
        say("", title, *(f"{number:>9,}  {name}" for name, number in shown[:most]))
        if len(shown) > most:
            say(f"{'':>9}  and {len(shown) - most} more")
