"""The audit log."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response

from cropclaim.web.context import After, Db, Inspector, from_query
from cropclaim.web.pages import rule_fields, words
from cropclaim.web.pages.downloads import Suffix, download
from cropclaim.web.pages.rendering import render
from schemas.tables.access import users
from worker.reports.log import TOPICS, Change, LogEntry, LogFilters, claims_named_in, every_log_entry, log_entries

router = APIRouter()
Chosen = Annotated[LogFilters, from_query(LogFilters)]
ROWS = 100
# What each entry's detail mentions, and the page that shows it.
MENTION = re.compile(r"((?:upload |claim )?#\d+)")
PAGES = {
    "policy": "/policy",
    "terms": "/terms",
    "map cause": "/terms",
    **dict.fromkeys(("recalibrate", "tau set", "revoke"), "/tau"),
    **dict.fromkeys(("active bundle", "shadow bundle"), "/model"),
}


@router.get("/activity")
def log_page(request: Request, db: Db, _: Inspector, filters: Chosen, before: After = 0) -> Response:
    with db.read() as connection:
        entries = log_entries(connection, filters, before, ROWS)
        names = claims_named_in(connection, entries)
        people = list(connection.scalars(sa.select(users.c.name).order_by(users.c.name)))
    return render(
        request,
        "log.html",
        rows=[
            (entry, _page_of(entry), list(_linked(entry, names)), list(map(_worded, entry.changes)))
            for entry in entries
        ],
        older=entries[-1].id if len(entries) == ROWS else None,
        before=before,
        choices={"who": people, "topic": list(TOPICS)},
        filters=filters,
    )


@router.get("/activity.{suffix}")
def log_file(db: Db, _: Inspector, suffix: Suffix, filters: Chosen) -> Response:
    def row(entry: LogEntry) -> dict[str, Any]:
        changes = "; ".join(f"{field}: from {old} to {new}" for field, old, new in map(_worded, entry.changes))
        return entry._asdict() | {"action": words.named(entry.action, "action"), "changes": changes}

    with db.read() as connection:
        return download(f"log.{suffix}", LogEntry._fields, map(row, every_log_entry(connection, filters)))


def _page_of(entry: LogEntry) -> str | None:
    if batch := re.match(r"(\d+):|B(\d+)-", entry.detail) if entry.action in ("payment batch", "returned") else None:
        return f"/payments/{int(batch[1] or batch[2])}"
    return PAGES.get(entry.action)


def _linked(entry: LogEntry, names: Mapping[str, str]) -> Iterator[tuple[str, str | None]]:
    """The pieces of an entry's detail, each with the page that it names."""
    detail = f"batch {entry.detail}" if entry.action == "payment batch" else entry.detail
    if entry.action.endswith(" bundle"):
        detail = detail.partition(": ")[2]
    for piece in MENTION.split(detail):
        kind, _, number = piece.partition("#")
        if not MENTION.fullmatch(piece):
            yield piece, None
        elif kind == "upload ":
            yield f"Upload {number}", f"/uploads/{number}"
        else:
            yield names.get(number, piece), f"/claims/{number}" if number in names else None


def _worded(change: Change) -> Change:
    name, old, new = change
    if name in rule_fields.FIELDS:
        return Change(rule_fields.FIELDS[name].label, rule_fields.in_words(name, old), rule_fields.in_words(name, new))
    return Change(words.named(name, "field"), old or "nothing", new or "nothing")
