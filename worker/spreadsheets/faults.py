"""Gathers a table's faults, so that its author can mend them all at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from schemas.errors import Ambiguous, BadInput, BadRows

MOST_FAULTS = 200


class Faults:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self.question: Ambiguous | None = None

    def add(self, error: BadInput) -> None:
        if isinstance(error, Ambiguous):
            self.question = self.question or error
        else:
            self.problems += error.problems if isinstance(error, BadRows) else [str(error)]
        if len(self.problems) >= MOST_FAULTS:
            self.raise_any()

    @contextmanager
    def noted(self) -> Iterator[None]:
        """Notes bad input in the block, and goes on after it."""
        try:
            yield
        except BadInput as error:
            self.add(error)

    def raise_any(self) -> None:
        if self.problems:
            raise BadRows(list(dict.fromkeys(self.problems))[:MOST_FAULTS])
        if self.question:
            raise self.question
