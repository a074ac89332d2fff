"""Who may sign in, and the tokens that programs use."""

import sys
from typing import Annotated

import typer

from cropclaim.cli.common import AsJson, author, connect, report, say, table
from schemas import limits
from schemas.labels import Role

app = typer.Typer()
FromStdin = Annotated[bool, typer.Option("--password-stdin", help="Read the password from standard input.")]


def _password(from_stdin: bool) -> tuple[str, bool]:
    """The password, and whether it was made up here."""
    from worker.auth.users import new_password

    return (sys.stdin.readline().rstrip("\r\n"), False) if from_stdin else (new_password(), True)


@app.command()
def add(name: str, role: Role = Role.AGRONOMIST, password_stdin: FromStdin = False, as_json: AsJson = False) -> None:
    """Add a person or a program. A random password is made and shown once."""
    from worker.auth.users import add_user

    password, made = _password(password_stdin)
    with connect()[0].write() as connection:
        add_user(connection, name, role, password, author())
    shown = {"name": name, "role": role, "password": password if made else None}
    report(shown, as_json, lambda _: say(f"Added {name} as {role}." + (f" Password: {password}" if made else "")))


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """List users and their tokens."""
    from worker.auth.users import list_users

    with connect()[0].read() as connection:
        users = list_users(connection)
    rows = [
        (
            user.name,
            user.role,
            "disabled" if user.disabled else "",
            ", ".join(f"{one.id} ({one.label}, until {one.expires_at.date()})" for one in user.tokens),
        )
        for user in users
    ]
    report(
        [user.model_dump(mode="json") for user in users], as_json, lambda _: table(["name", "role", "", "tokens"], rows)
    )


@app.command()
def change(
    name: str,
    role: Role | None = None,
    disabled: Annotated[bool | None, typer.Option("--disable/--enable")] = None,
    new_password: Annotated[bool, typer.Option("--new-password", help="Make a random password and show it.")] = False,
    password_stdin: FromStdin = False,
) -> None:
    """Change a user's role or password, or disable them.

    Their sessions end. A new password, or disabling them, also revokes their tokens.
    """
    from worker.auth.users import change_user

    password, made = _password(password_stdin) if new_password or password_stdin else (None, False)
    with connect()[0].write() as connection:
        change_user(connection, name, author(), role=role, disabled=disabled, password=password)
    say(f"Changed {name}." + (f" Password: {password}" if made else ""))


@app.command()
def token(
    name: str,
    label: str = "api",
    days: Annotated[
        int, typer.Option(min=1, max=limits.TOKEN_DAYS, help="How long it is valid.")
    ] = limits.USUAL_TOKEN_DAYS,
    as_json: AsJson = False,
) -> None:
    """Make an API token with this user's role, and print it once."""
    from worker.auth.credentials import issue_token

    with connect()[0].write() as connection:
        token_id, secret = issue_token(connection, name, label, author(), days)
    report({"id": token_id, "token": secret}, as_json, lambda _: say(secret))


@app.command()
def revoke(token_id: Annotated[int, typer.Argument(help="As `users list` shows it.", max=2**62)]) -> None:
    """Revoke an API token."""
    from worker.auth.credentials import revoke_token

    with connect()[0].write() as connection:
        revoke_token(connection, token_id, author())
    say(f"Revoked token {token_id}.")
