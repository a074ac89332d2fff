"""A claim's whole history in plain words: who or what decided each step, and on what."""

import posixpath
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.certificates import TauVersion
from schemas.labels import CONCLUSIVE, Finding, Route, StepKind
from schemas.reasons import FLAG_WORDS, MODELS_REASONS, REASON_WORDS, Reason, outcome_in_words
from schemas.review import GivenAnswer, Step
from schemas.rows import ClaimEventRow, DecisionRow
from schemas.tables.claims import claim_events, claims
from schemas.tables.ledger import decisions, photos
from worker.claims.queries import audits_by_claim, load_claim
from worker.db.rows import fetch_all, select_row
from worker.policy.current import version_numbered
from worker.reports.account_story import account_in_words, identity_steps, links_of, payment_steps
from worker.reports.answers import answers_of, appeals_of
from worker.reports.rows import claim_query, marks_in_words


def story(connection: Connection, claim_id: int) -> dict[str, Any]:
    """All that `explain` shows of a claim, and that its evidence pack holds."""
    claim = connection.execute(claim_query().where(claims.c.id == claim_id)).mappings().one()
    flags = "".join(f" {FLAG_WORDS[flag]}" for flag in claim["flags"].split())
    status = claim["status"].replace("_", " ")
    made, key_of = _decisions(connection, claim_id), _photo_keys(connection, claim_id)
    used = {decision.tau_version_id for decision in made} | {claim["tau_version"]}
    steps = steps_of(connection, claim_id, answers_of(connection, claim_id))
    return {
        "headline": f"Claim {claim['claim']} is {status}. {REASON_WORDS[claim['reason']]}{flags}",
        "account": account_in_words(load_claim(connection, claim_id)),
        "claim": dict(claim),
        "steps": [step.model_dump(include={"at", "text"}) for step in steps],
        "decisions": [decision._asdict() | {"key": key_of[decision.photo_id]} for decision in made],
        "tau_versions": [version_numbered(connection, i).model_dump(mode="json") for i in sorted(filter(None, used))],
    }


def steps_of(connection: Connection, claim_id: int, answers: Sequence[GivenAnswer]) -> list[Step]:
    """A claim's own steps, and the findings and payments of each claim that it was split from or merged with."""
    parts = (_photos, identity_steps, partial(_people, answers=answers), payment_steps, _statuses)
    steps = [step for part in parts for step in part(connection, claim_id)]
    for other_id in sorted({link.other_id for link in links_of(connection, claim_id)}):
        people = _people(connection, other_id, answers_of(connection, other_id))
        theirs = (*people, *payment_steps(connection, other_id))
        steps += [step.model_copy(update={"text": f"On claim #{other_id}: {step.text}"}) for step in theirs]
    return sorted(steps, key=lambda step: step.at)


def _decisions(connection: Connection, claim_id: int) -> list[DecisionRow]:
    of_claim = select_row(DecisionRow, decisions).join(photos).where(photos.c.claim_id == claim_id)
    return fetch_all(connection, DecisionRow, of_claim.order_by(decisions.c.id))


def _photo_keys(connection: Connection, claim_id: int) -> dict[int, str]:
    found = connection.execute(sa.select(photos.c.id, photos.c.key).where(photos.c.claim_id == claim_id))
    return {row.id: row.key for row in found}


def _photos(connection: Connection, claim_id: int) -> Iterator[Step]:
    name_of = {}
    received = sa.select(*photos.c["id", "key", "received_at", "error"]).where(photos.c.claim_id == claim_id)
    for photo_id, key, received_at, error in connection.execute(received):
        name_of[photo_id] = posixpath.basename(key)
        yield Step(at=received_at, text=f"{name_of[photo_id]} was received. {error or ''}".strip(), kind=StepKind.PHOTO)
    for decision in _decisions(connection, claim_id):
        name = name_of[decision.photo_id]
        gist = f"{name}: {outcome_in_words(decision.outcome, decision.condition, decision.p_damaged is not None)}"
        yield Step(at=decision.decided_at, text=f"{name} {_judged(decision)}", kind=StepKind.DECISION, gist=gist)


def _judged(decision: DecisionRow) -> str:
    text = f"was judged {decision.outcome}. {decision.reason}"
    if decision.p_damaged is not None:
        whose = f"version {decision.tau_version_id} in force" if decision.tau_version_id else "the bundle's own"
        text += f" Bundle {decision.bundle} gave P(damaged) {decision.p_damaged:.3f}"
        text += f" against tau {decision.tau:.3f} ({whose}),"
        text += f" at distance {decision.knn_distance:.3f} from its training photos"
        text += "." if decision.novelty is None else f" and with novelty {decision.novelty:.2f}."
    if decision.route == Route.DESCRIBED:
        text += f" It was taken for a {decision.view} of {_spoken(decision.crop)}."
    elif decision.route and decision.condition:
        guess = f"{decision.crop}, {_spoken(decision.condition)}"
        text += f" The Expert's best guess: {guess}, {decision.confidence:.0%} sure."
    return text


def _people(connection: Connection, claim_id: int, answers: Sequence[GivenAnswer]) -> Iterator[Step]:
    for answer in answers:
        who = f"{answer.author or 'The fast track'} {_finding(answer)}"
        who += f" ({_occasion(answer)})" if answer.author else ""
        crop = ", ".join(filter(None, (answer.crop, answer.stage)))
        seen = f" Crop: {_spoken(crop)}." if answer.crop else f" Stage: {crop}." if crop else ""
        marks = f" Single photos: {marked}." if (marked := marks_in_words(connection, answer.photo_labels)) else ""
        kind = kind_of(answer)
        yield Step(at=answer.at, text=f"{who}.{seen}{marks}{_note(answer.note)}", kind=kind)
        if answer.undone_at:
            yield Step(at=answer.undone_at, text=f"{answer.author} undid that answer.", kind=kind)
    for one in appeals_of(connection, claim_id):
        yield Step(at=one.at, text=f"{one.author} lodged an appeal.{_note(one.reason)}", kind=StepKind.FINDING)


def kind_of(answer: GivenAnswer) -> StepKind:
    if not answer.author:
        return StepKind.MODEL
    return StepKind.FINDING if answer.finding in CONCLUSIVE else StepKind.CLAIM


def _note(text: str | None) -> str:
    return f' Note: "{text}"' if text else ""


def _occasion(answer: GivenAnswer) -> str:
    return f"{_spoken(answer.task)}, blind" if answer.blind else _spoken(answer.task)


def _finding(answer: GivenAnswer) -> str:
    if answer.finding != Finding.DAMAGED:
        return {
            Finding.HEALTHY: "found it healthy",
            Finding.RETAKE: "asked for a retake",
            Finding.ESCALATE: "escalated it",
        }[answer.finding]
    causes = (
        _spoken(loss.cause) + ("" if loss.extent is None else f", extent {loss.extent}%") for loss in answer.losses
    )
    return f"found it damaged by {', and by '.join(causes)}" + (f", on {answer.loss_date}" if answer.loss_date else "")


def _statuses(connection: Connection, claim_id: int) -> Iterator[Step]:
    for audit in audits_by_claim(connection, [claim_id]).values():
        yield Step(
            at=audit.drawn_at, text=f"It was complete, and was drawn for audit with a chance of {audit.share:.0%}."
        )
    events = sa.select(claim_events).where(claim_events.c.claim_id == claim_id).order_by(claim_events.c.id)
    for event in fetch_all(connection, ClaimEventRow, events):
        text, gist = f"Status: {_spoken(event.status)}. {REASON_WORDS[event.reason]}", None
        if event.tau_version_id and event.certificate_group:
            text, gist = text + _certificate(version_numbered(connection, event.tau_version_id), event), text
        is_models = event.reason in (*MODELS_REASONS, Reason.CLEARED, Reason.FAST_TRACK, Reason.REVOKED)
        yield Step(at=event.at, text=text, gist=gist, kind=StepKind.MODEL if is_models else StepKind.CLAIM)


def _certificate(version: TauVersion, event: ClaimEventRow) -> str:
    certificate = next(one for one in version.certificates if str(one.group) == event.certificate_group)
    text = f" Its score was {event.score:.3f}."
    text += f" Tau version {version.id} covers {certificate.group}, on {certificate.audits} blind audits"
    if certificate.tau is not None and event.reason != Reason.FAST_TRACK:
        text += f": at tau {version.tau_of(certificate):.3f},"
        text += f" at least {version.recall_floor:.0%} of damaged claims are reviewed"
        text += f" ({version.confidence:.0%} confidence),"
        text += f" and about {certificate.damaged_among_cleared:.0%} of cleared ones are damaged"
    return f"{text}."


def _spoken(code: str | None) -> str:
    return (code or "").replace("_", " ")
