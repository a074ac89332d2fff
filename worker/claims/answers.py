"""The rule that says which of people's answers stands. A loss stands until a person who can see it revises it."""

from collections.abc import Sequence
from typing import NamedTuple

from schemas.labels import CONCLUSIVE, Finding, Task

# Extents further apart than this are a disagreement.
EXTENT_TOLERANCE = 20


class Answer(NamedTuple):
    """What one person said about the claim."""

    id: int
    task: Task
    finding: Finding
    # Each cause in one spelling, and their extents together.
    causes: frozenset[str] = frozenset()
    extent: int | None = None
    wants_second_opinion: bool = False
    evidence: str = ""


class Standing(NamedTuple):
    answer: Answer | None = None
    disputed: bool = False


def standing_answer(answers: Sequence[Answer]) -> Standing:
    """The answer that counts, of those given oldest first, and whether a supervisor has yet to settle a dispute."""
    standing = Standing()
    for later in (answer for answer in answers if answer.finding in CONCLUSIVE):
        earlier = standing.answer
        if earlier is None or later.task == Task.ESCALATION:
            standing = Standing(later)
        elif lowers(earlier, later):
            # Whoever could not see the loss has not revised it.
            is_close_enough = later.task in (Task.SECOND_OPINION, Task.AUDIT) and agree(earlier, later)
            standing = Standing(earlier, standing.disputed or not is_close_enough)
        else:
            # Later photos may show a new or a worse loss.
            standing = Standing(
                later, standing.disputed or (later.evidence == earlier.evidence and not agree(earlier, later))
            )
    return standing


def agree(one: Answer, other: Answer) -> bool:
    if one.finding != other.finding or one.finding == Finding.HEALTHY:
        return one.finding == other.finding
    apart = 0 if one.extent is None or other.extent is None else abs(one.extent - other.extent)
    return one.causes == other.causes and apart <= EXTENT_TOLERANCE


def lowers(earlier: Answer, later: Answer) -> bool:
    """Whether the later answer drops a cause that the earlier one found, or some of its extent."""
    if earlier.finding != Finding.DAMAGED:
        return False
    keeps_causes = later.finding == Finding.DAMAGED and earlier.causes <= later.causes
    return not keeps_causes or (later.extent or 0) < (earlier.extent or 0)
