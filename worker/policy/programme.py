"""Reads and changes the programme's policy."""

import json
from collections.abc import Mapping

import sqlalchemy as sa
from pydantic import ValidationError
from sqlalchemy import Connection

from schemas.errors import BadInput
from schemas.policy import Policy
from schemas.tables.claims import claims
from schemas.tables.governance import policies
from worker import clock
from worker.db.activity import log_activity
from worker.db.database import lock


def current_policy(connection: Connection) -> Policy:
    content = connection.scalar(sa.select(policies.c.content).order_by(policies.c.id.desc()).limit(1))
    return Policy.model_validate(content or {})


def as_text(policy: Policy) -> dict[str, str]:
    """Each rule as a person types it."""
    texts = {name: "" if value is None else str(value).lower() for name, value in policy}
    seasons = (f"{name}:{first}:{last}" for name, (first, last) in policy.seasons.items())
    return texts | {"uncovered_perils": ", ".join(policy.uncovered_perils), "seasons": ", ".join(seasons)}


def _from_text(name: str, text: str) -> object:
    parts = [part.strip() for part in text.split(",") if part.strip()]
    if name == "seasons":
        return {season: days for season, *days in (part.rsplit(":", 2) for part in parts)}
    return parts if name == "uncovered_perils" else text.strip() or None


def change_policy(connection: Connection, changes: Mapping[str, str], author: str) -> Policy:
    lock(connection, "policy")
    before = current_policy(connection)
    try:
        after = Policy.model_validate(
            before.model_dump() | {name: _from_text(name, text) for name, text in changes.items()}
        )
    except ValidationError as error:
        first = error.errors()[0]
        why = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        how = " Write NAME:2026-03-01:2026-08-31." if first["loc"][0] == "seasons" else ""
        raise BadInput(f"{first['loc'][0]}: {why}.{how}") from None
    content = after.model_dump(mode="json")
    if changed := {name: value for name, value in content.items() if getattr(before, name) != getattr(after, name)}:
        connection.execute(policies.insert().values(at=clock.now(), author=author, content=content))
        log_activity(connection, author, "policy", json.dumps(changed))
        mark_unsettled_claims_due(connection)
    return after


def mark_unsettled_claims_due(connection: Connection) -> None:
    """Has the settling job refresh every unsettled claim. Those that are being refreshed right now are left to that."""
    unsettled = sa.select(claims.c.id).where(claims.c.status.in_(["open", "in_review"]), claims.c.photos > 0)
    unlocked = unsettled.with_for_update(key_share=True, skip_locked=True)
    connection.execute(claims.update().where(claims.c.id.in_(unlocked)).values(due_at=clock.now()))
