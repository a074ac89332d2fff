"""How often people agree with each other, and with the model."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import Finding, Task, normalise
from schemas.tables.access import users
from schemas.tables.claims import assessments
from worker.claims.context import CONCLUSIVE, UNRETRACTED_ASSESSMENTS
from worker.db.database import Record, records

LATEST = 20_000
# Two opinions of one claim, each a finding and a cause.
Pair = tuple[tuple[str, str | None], tuple[str, str | None]]


def agreement(connection: Connection) -> dict[str, Any]:
    columns = assessments.c["claim_id", "evidence", "task", "blind", "finding", "cause", "model_finding", "model_cause"]
    query = (
        UNRETRACTED_ASSESSMENTS.with_only_columns(*columns, users.c.name)
        .join(users)
        .where(assessments.c.finding.in_(CONCLUSIVE))
    )
    answers = records(connection, query.order_by(None).order_by(sa.desc(assessments.c.id)).limit(LATEST))[::-1]
    by_evidence, by_person = defaultdict(list), defaultdict(list)
    for answer in answers:
        by_evidence[answer.claim_id, answer.evidence].append(answer)
        by_person[answer.name].append(answer)
    # Appeals and escalations are chosen for being disputed, and their reviewer sees the earlier answer.
    independent = [
        (first, second)
        for same in by_evidence.values()
        for first, second in pairwise(same)
        if first.name != second.name and second.task in (Task.SECOND_OPINION, Task.AUDIT)
    ]

    def between_people(name: str | None = None) -> dict[str, Any]:
        return measure(
            [((a.finding, a.cause), (b.finding, b.cause)) for a, b in independent if name in (None, a.name, b.name)]
        )

    return {
        "between_people": between_people(),
        "with_model_blind": _with_model([answer for answer in answers if answer.blind]),
        "with_model_shown": _with_model([answer for answer in answers if not answer.blind]),
        "people": {
            name: {"answers": len(own), "with_others": between_people(name), "with_model": _with_model(own)}
            for name, own in sorted(by_person.items())
        },
    }


def measure(pairs: Sequence[Pair]) -> dict[str, Any]:
    """Agreement on healthy or damaged, Cohen's kappa of that, and agreement on the cause where both saw damage."""
    if not pairs:
        return {"pairs": 0, "finding": None, "kappa": None, "cause": None}
    observed = sum(one[0] == other[0] for one, other in pairs) / len(pairs)
    ones, others = (Counter(pair[side][0] for pair in pairs) for side in (0, 1))
    by_chance = sum(ones[finding] * others[finding] for finding in ones) / len(pairs) ** 2
    causes = [normalise(a[1] or "") == normalise(b[1] or "") for a, b in pairs if a[0] == b[0] == Finding.DAMAGED]
    return {
        "pairs": len(pairs),
        "finding": observed,
        "kappa": (observed - by_chance) / (1 - by_chance) if by_chance < 1 else None,
        "cause": sum(causes) / len(causes) if causes else None,
    }


def _with_model(answers: Sequence[Record]) -> dict[str, Any]:
    return measure([((a.finding, a.cause), (a.model_finding, a.model_cause)) for a in answers if a.model_finding])
