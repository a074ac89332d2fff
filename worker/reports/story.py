"""A claim's whole history in plain words: who or what decided each step, and on what."""

import posixpath
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import Finding, Route
from schemas.reasons import FLAG_WORDS, REASON_WORDS, Reason
from schemas.tables.access import users
from schemas.tables.claims import (
    appeals,
    assessments,
    claim_events,
    claims,
    notes,
    payment_batches,
    payments,
    retractions,
)
from schemas.tables.governance import audits
from schemas.tables.ledger import decisions, photos
from worker.db.database import Query, Record, records
from worker.policy.current import version_numbered
from worker.reports.rows import claim_query

Told = Iterator[tuple[datetime, str]]
DECISIONS = sa.select(*(column for column in decisions.c if column.name != "embedding"))


def story(connection: Connection, claim_id: int) -> dict[str, Any]:
    claim = connection.execute(claim_query().where(claims.c.id == claim_id)).mappings().one()
    flags = "".join(f" {FLAG_WORDS[flag]}" for flag in claim["flags"].split())
    status = claim["status"].replace("_", " ")
    made = records(connection, _decisions(claim_id))
    used = {decision.tau_version_id for decision in made} | {claim["tau_version"]}
    return {
        "headline": f"Claim {claim['claim']} is {status}. {REASON_WORDS[claim['reason']]}{flags}",
        "claim": dict(claim),
        "steps": steps_of(connection, claim_id),
        "decisions": [vars(decision) for decision in made],
        "tau_versions": [version_numbered(connection, i).model_dump(mode="json") for i in sorted(filter(None, used))],
    }


def steps_of(connection: Connection, claim_id: int) -> list[dict[str, Any]]:
    told = [step for tell in (_photos, _people, _statuses) for step in tell(connection, claim_id)]
    return [{"at": at, "text": text} for at, text in sorted(told, key=lambda step: step[0])]


def _decisions(claim_id: int) -> Query:
    return (
        DECISIONS.add_columns(photos.c.key).join(photos).where(photos.c.claim_id == claim_id).order_by(decisions.c.id)
    )


def _photos(connection: Connection, claim_id: int) -> Told:
    for photo in connection.execute(
        sa.select(*photos.c["key", "received_at", "error"]).where(photos.c.claim_id == claim_id)
    ):
        yield photo.received_at, f"{posixpath.basename(photo.key)} was received. {photo.error or ''}".strip()
    for d in records(connection, _decisions(claim_id)):
        text = f"{posixpath.basename(d.key)} was judged {d.outcome}. {d.reason}"
        if d.p_damaged is not None:
            whose = f"version {d.tau_version_id} in force" if d.tau_version_id else "the bundle's own"
            text += f" Bundle {d.bundle} gave P(damaged) {d.p_damaged:.3f} against tau {d.tau:.3f} ({whose})"
            text += f", at distance {d.knn_distance:.3f} from its training photos"
            text += "." if d.novelty is None else f" and with novelty {d.novelty:.2f}."
        if d.route == Route.DESCRIBED:
            text += f" It was taken for a {d.view} of {d.crop.replace('_', ' ')}."
        elif d.route and d.condition:
            text += f" The Expert's best guess: {d.crop}, {d.condition.replace('_', ' ')}, {d.confidence:.0%} sure."
        yield d.decided_at, text


def _people(connection: Connection, claim_id: int) -> Told:
    written = records(connection, sa.select(notes).where(notes.c.claim_id == claim_id))
    note_of = {(note.assessment_id, note.appeal_id): f' Note: "{note.text}"' for note in written}
    answers = (
        sa.select(assessments, users.c.name, retractions.c.at.label("undone_at"))
        .outerjoin(users)
        .outerjoin(retractions)
    )
    for a in records(connection, answers.where(assessments.c.claim_id == claim_id)):
        how = f" ({a.task.replace('_', ' ')}{', blind' if a.blind else ''})" if a.name else ""
        yield a.at, f"{a.name or 'The fast track'} {_finding(a)}{how}.{note_of.get((a.id, None), '')}"
        if a.undone_at:
            yield a.undone_at, f"{a.name} undid that answer."
    for row in connection.execute(sa.select(appeals, users.c.name).join(users).where(appeals.c.claim_id == claim_id)):
        yield row.at, f"{row.name} lodged an appeal.{note_of.get((None, row.id), '')}"
    for row in connection.execute(sa.select(payment_batches).join(payments).where(payments.c.claim_id == claim_id)):
        yield row.at, f"{row.author} sent it for payment in batch {row.id}."


def _finding(answer: Record) -> str:
    if answer.finding != Finding.DAMAGED:
        return {
            Finding.HEALTHY: "found it healthy",
            Finding.RETAKE: "asked for a retake",
            Finding.ESCALATE: "escalated it",
        }[answer.finding]
    extent = "" if answer.extent is None else f", extent {answer.extent}%"
    return f"found it damaged by {answer.cause.replace('_', ' ')}{extent}"


def _statuses(connection: Connection, claim_id: int) -> Told:
    for audit in connection.execute(sa.select(audits).where(audits.c.claim_id == claim_id)):
        yield audit.drawn_at, f"It was complete, and was drawn for audit with a chance of {audit.share:.0%}."
    events = sa.select(claim_events).where(claim_events.c.claim_id == claim_id).order_by(claim_events.c.id)
    for event in records(connection, events):
        text = f"The claim became {event.status.replace('_', ' ')}. {REASON_WORDS[event.reason]}"
        if event.certificate_group:
            version = version_numbered(connection, event.tau_version_id)
            c = next(c for c in version.certificates if str(c.group) == event.certificate_group)
            text += (
                f" Its score was {event.score:.3f}."
                f" Tau version {version.id} covers {c.group}, on {c.audits} blind audits"
            )
            if c.tau is not None and event.reason != Reason.FAST_TRACK:
                text += (
                    f": at tau {version.tau_of(c):.3f},"
                    f" at least {version.recall_floor:.0%} of damaged claims are reviewed"
                )
                text += (
                    f" ({version.confidence:.0%} confidence),"
                    f" and about {c.damaged_among_cleared:.0%} of cleared ones are damaged"
                )
            text += "."
        yield event.at, text
