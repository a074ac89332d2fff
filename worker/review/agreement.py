"""How often people agree with each other, and with the model."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from sqlalchemy import Connection

from schemas.labels import CONCLUSIVE, Finding, Task, normalise
from schemas.reports import Agreement, AgreementFigures, PersonAgreement
from schemas.tables.access import users
from schemas.tables.claims import assessments
from worker.claims.queries import NOT_RETRACTED
from worker.db.rows import fetch_all, select_row

LATEST = 20_000


class Opinion(NamedTuple):
    finding: Finding
    cause: str | None


class ComparedAnswer(NamedTuple):
    claim_id: int
    evidence: str
    task: Task
    blind: bool
    name: str
    finding: Finding
    cause: str | None
    model_finding: Finding | None
    model_cause: str | None

    @property
    def opinion(self) -> Opinion:
        return Opinion(self.finding, self.cause)


def agreement(connection: Connection) -> Agreement:
    query = select_row(ComparedAnswer, assessments, users).select_from(assessments.join(users))
    latest = query.where(NOT_RETRACTED, assessments.c.finding.in_(CONCLUSIVE)).order_by(assessments.c.id.desc())
    answers = fetch_all(connection, ComparedAnswer, latest.limit(LATEST))[::-1]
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

    def between_people(name: str | None = None) -> AgreementFigures:
        return measure(
            [(one.opinion, other.opinion) for one, other in independent if name in (None, one.name, other.name)]
        )

    return Agreement(
        between_people=between_people(),
        with_model_blind=_with_model([answer for answer in answers if answer.blind]),
        with_model_shown=_with_model([answer for answer in answers if not answer.blind]),
        people={
            name: PersonAgreement(answers=len(own), with_others=between_people(name), with_model=_with_model(own))
            for name, own in sorted(by_person.items())
        },
    )


def measure(pairs: Sequence[tuple[Opinion, Opinion]]) -> AgreementFigures:
    # Imported here so that the web server starts without it.
    from sklearn.metrics import cohen_kappa_score

    if not pairs:
        return AgreementFigures(pairs=0)
    ones, others = ([pair[side].finding == Finding.DAMAGED for pair in pairs] for side in (0, 1))
    both_damaged = [(one, other) for one, other in pairs if one.finding == other.finding == Finding.DAMAGED]
    same_cause = [normalise(one.cause or "") == normalise(other.cause or "") for one, other in both_damaged]
    return AgreementFigures(
        pairs=len(pairs),
        finding=fmean(one.finding == other.finding for one, other in pairs),
        # Undefined where nobody ever gave the other answer.
        kappa=cohen_kappa_score(ones, others) if len({*ones, *others}) == 2 else None,
        cause=fmean(same_cause) if same_cause else None,
    )


def _with_model(answers: Sequence[ComparedAnswer]) -> AgreementFigures:
    return measure([(one.opinion, Opinion(one.model_finding, one.model_cause)) for one in answers if one.model_finding])
