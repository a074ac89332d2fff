"""Errors whose message is written for the user. The front doors show them as one line."""

from collections.abc import Sequence


class CropclaimError(Exception):
    pass


class BadInput(CropclaimError):
    """The user's input is wrong. Trying again cannot help."""

    # The files of an upload that it is about.
    tables: Sequence[str] = ()


class BadFields(BadInput):
    """What is wrong with each field of a form or a command. The empty name stands for the whole."""

    def __init__(self, fields: dict[str, str]) -> None:
        super().__init__(" ".join(f"{name}: {why}." if name else f"{why}." for name, why in fields.items()))
        self.fields = fields


class BadRows(BadInput):
    """Everything that is wrong with a table. Its one line names the first fault, and counts the rest."""

    def __init__(self, problems: list[str]) -> None:
        more = len(problems) - 1
        super().__init__(
            problems[0] + (f" ({more:,} more {'fault follows' if more == 1 else 'faults follow'}.)" if more else "")
        )
        self.problems = problems


class Ambiguous(BadInput):
    """A table cannot be read until its sender says what the dates' order is, or which columns hold what."""

    def __init__(self, message: str, table: str, date: str | None = None, headers: list[str] | None = None) -> None:
        super().__init__(message)
        self.table, self.date, self.headers = table, date, headers


class NotFound(BadInput):
    pass


class Conflict(BadInput):
    """The request was made for a state that no longer holds."""


class TooLarge(BadInput):
    pass


class TooOften(BadInput):
    pass


class Forbidden(BadInput):
    pass


class Unavailable(CropclaimError):
    """A server is down or refuses us. It says nothing about the photo being worked on."""


class ModelBroken(CropclaimError):
    """A loaded model fails whatever the photo, as after a GPU fault. Only a new process can help."""
