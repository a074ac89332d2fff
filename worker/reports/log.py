"""The audit log as people read it: filtered, and with the old and the new value of each change."""

import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time
from typing import Annotated, Any, NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel, BeforeValidator
from sqlalchemy import Connection

from schemas.labels import normalise
from schemas.policy import Policy
from schemas.review import Name
from schemas.rows import ActivityRow
from schemas.tables.claims import claim_changes, claims
from schemas.tables.governance import activity, policies
from schemas.tables.payments import terms
from schemas.terms import Terms
from worker.claims.identity import zero_variants
from worker.db.database import in_values
from worker.db.rows import fetch_all

TOPICS = {
    "Reviews": ("assess", "undo", "appeal", "reveal"),
    "Claims and photos": ("upload", "enrol", "correct", "evidence pack", "erase"),
    "Payments": ("payment batch", "hold", "release", "not payable", "returned", "ruling"),
    "Policy and terms": ("policy", "terms", "map cause"),
    "Tau and the model": ("recalibrate", "tau set", "revoke", "active bundle", "shadow bundle"),
    "Users and tokens": ("add user", "change user", "issue token", "revoke token"),
    "Sign-ins": ("sign in",),
    "Failed sign-ins": ("failed sign-in",),
}
ROWS_A_QUERY = 2000
Day = Annotated[date | None, BeforeValidator(lambda text: text or None)]


class LogFilters(BaseModel):
    who: Name = ""
    topic: Name = ""
    q: Name = ""
    since: Day = None
    until: Day = None


class Change(NamedTuple):
    field: str
    old: Any
    new: Any


class LogEntry(NamedTuple):
    id: int
    at: datetime
    actor: str
    action: str
    detail: str
    changes: list[Change]


def log_entries(connection: Connection, filters: LogFilters, before: int, limit: int) -> list[LogEntry]:
    """Newest first, from the entry before the one numbered `before`. With 0, from the newest."""
    query = (
        sa.select(activity).where(*_conditions(connection, filters, before)).order_by(activity.c.id.desc()).limit(limit)
    )
    return [_entry(connection, row) for row in fetch_all(connection, ActivityRow, query)]


def every_log_entry(connection: Connection, filters: LogFilters) -> Iterator[LogEntry]:
    before = 0
    while entries := log_entries(connection, filters, before, ROWS_A_QUERY):
        yield from entries
        before = entries[-1].id


def claims_named_in(connection: Connection, entries: Sequence[LogEntry]) -> dict[str, str]:
    """The present name of each claim that the entries mention, by its number as they write it."""
    about_claims = (entry.detail for entry in entries if entry.detail.startswith("claim"))
    ids = {int(number) for detail in about_claims for number in re.findall(r"#(\d+)", detail)}
    named = sa.select(claims.c.id, claims.c.name).where(in_values(connection, claims.c.id, ids))
    return {str(row.id): row.name for row in connection.execute(named)}


def changes_between(old: Terms, new: Terms) -> list[Change]:
    return [Change(name, getattr(old, name), value) for name, value in new if getattr(old, name) != value]


def _conditions(connection: Connection, filters: LogFilters, before: int) -> Iterator[sa.ColumnElement[bool]]:
    if before:
        yield activity.c.id < before
    if filters.who:
        yield activity.c.actor.in_((filters.who, filters.who.casefold(), f"cli:{filters.who}"))
    if filters.topic:
        yield activity.c.action.in_(TOPICS.get(filters.topic, ()))
    if filters.q:
        yield activity.c.detail.icontains(filters.q, autoescape=True) | _mentions_claim(connection, filters.q)
    if filters.since:
        yield activity.c.at >= datetime.combine(filters.since, time.min, UTC)
    if filters.until:
        yield activity.c.at <= datetime.combine(filters.until, time.max, UTC)


def _mentions_claim(connection: Connection, name: str) -> sa.ColumnElement[bool]:
    """Entries know a claim only by its number, which is all that is left of it after an erasure."""
    ids = connection.scalars(sa.select(claims.c.id).where(claims.c.search_name.in_(zero_variants(name))).limit(10))
    # Claim 12 is not claim 123.
    mentions = [(activity.c.detail + " ").contains(f"#{number}{end}") for number in ids for end in " :,"]
    return activity.c.detail.startswith("claim") & sa.or_(sa.false(), *mentions)


def _entry(connection: Connection, row: ActivityRow) -> LogEntry:
    """The old values are read from the tables that keep them, so that erasing a claim's takes them out of the log."""
    entry = LogEntry(*row, changes=[])
    if row.action == "policy":
        new, old = _policies_at(connection, row.at)
        return entry._replace(detail="", changes=changes_between(old, new))
    if row.action == "terms":
        given = json.loads(row.detail)
        changes = changes_between(_terms_before(connection, given["season"], row.at), Terms(**given["terms"]))
        return entry._replace(detail=given["season"] or "Claims with no season", changes=changes)
    if row.action == "correct":
        return entry._replace(changes=_corrections(connection, row))
    return entry


def _policies_at(connection: Connection, at: datetime) -> list[Policy]:
    """The policy at a moment, and the one before it."""
    stored = sa.select(policies.c.content).where(policies.c.at <= at).order_by(policies.c.id.desc()).limit(2)
    return [*map(Policy.model_validate, connection.scalars(stored)), Policy(), Policy()][:2]


def _terms_before(connection: Connection, season: str, at: datetime) -> Terms:
    stored = connection.execute(sa.select(terms).where(terms.c.at <= at).order_by(terms.c.id))
    own = [row.content for row in stored if normalise(row.season) == normalise(season)]
    return Terms(**own[-2]) if len(own) > 1 else _policies_at(connection, at)[0].terms


def _corrections(connection: Connection, row: ActivityRow) -> list[Change]:
    own = (claim_changes.c.claim_id == int(row.detail.rpartition("#")[2]), claim_changes.c.by_hand)
    made = connection.execute(sa.select(claim_changes).where(*own, claim_changes.c.at <= row.at)).all()
    latest = max((change.at for change in made), default=None)
    return [Change(change.field, change.old, change.new) for change in made if change.at == latest]
