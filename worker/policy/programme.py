"""Reads and changes the programme's policy."""

import json
import re
from collections.abc import Collection, Mapping
from typing import TypeVar

import sqlalchemy as sa
from pydantic import ValidationError
from sqlalchemy import Connection

from schemas.checking import faults_in_words
from schemas.errors import BadFields, BadInput
from schemas.labels import UNSETTLED
from schemas.perils import Peril
from schemas.policy import Policy
from schemas.tables.claims import claims
from schemas.tables.governance import policies
from schemas.terms import Terms
from worker import clock
from worker.db.activity import log_activity
from worker.db.database import TAU_LOCK, lock
from worker.policy.terms import keep_terms_in_use

R = TypeVar("R", bound=Terms)
EXAMPLES = {
    "seasons": ". Write NAME:2026-03-01:2026-08-31",
    "payout_bands": ". Write EXTENT:PERCENT, as in 20:25, 50:100",
}


def current_policy(connection: Connection) -> Policy:
    content = connection.scalar(sa.select(policies.c.content).order_by(policies.c.id.desc()).limit(1))
    return Policy.model_validate(content or {})


def as_text(rules: Terms) -> dict[str, str]:
    """Each rule of a policy, or of some terms, as a person types it."""
    texts = {name: "" if value is None else str(value).lower() for name, value in rules}
    texts["uncovered_perils"] = ", ".join(rules.uncovered_perils)
    texts["payout_bands"] = ", ".join(f"{extent}:{share}" for extent, share in rules.payout_bands)
    if isinstance(rules, Policy):
        texts["seasons"] = ", ".join(f"{name}:{first}:{last}" for name, (first, last) in rules.seasons.items())
    return texts


def with_changes(rules: R, changes: Mapping[str, str]) -> R:
    """A policy, or some terms, with the changes that a person typed."""
    try:
        changed = type(rules).model_validate(
            rules.model_dump() | {name: _from_text(name, text) for name, text in changes.items()}
        )
    except ValidationError as error:
        faults = faults_in_words(error.errors())
        for name in faults:
            faults[name] += EXAMPLES.get(name, "")
            if name not in type(rules).model_fields:
                faults[name] = "there is no such setting"
        raise BadFields(faults) from None
    check_perils(changed, rules)
    return changed


def check_perils(terms: Terms, before: Terms) -> None:
    """Refuses a newly excluded peril that is not on the list, since excluding it would change nothing."""
    if unknown := [name for name in terms.uncovered_perils if name not in (*Peril, *before.uncovered_perils)]:
        raise BadInput(f"uncovered_perils: {unknown[0]!r} is not a peril. Choose from: {', '.join(Peril)}.")


def _from_text(name: str, text: str) -> object:
    parts = [part.strip() for part in re.split("[,;]", text) if part.strip()]
    if name == "seasons":
        return {season: days for season, *days in (part.rsplit(":", 2) for part in parts)}
    if name == "payout_bands":
        return [part.replace("%", "").split(":") for part in parts]
    return text.strip().removesuffix("%") or None


def change_policy(connection: Connection, changes: Mapping[str, str], author: str) -> Policy:
    """Applies the changes that a person typed."""
    lock(connection, TAU_LOCK)
    return set_policy(connection, with_changes(current_policy(connection), changes), changes.keys(), author)


def set_policy(connection: Connection, wanted: Policy, given: Collection[str], author: str) -> Policy:
    """Stores a policy, under the lock on tau. `given` names the rules that the person set."""
    before, after = current_policy(connection), _with_shares_in_order(wanted, given)
    content = after.model_dump(mode="json")
    if changed := {name: value for name, value in content.items() if getattr(before, name) != getattr(after, name)}:
        if after.terms != before.terms:
            keep_terms_in_use(connection, before, author)
        connection.execute(policies.insert().values(at=clock.now(), author=author, content=content))
        log_activity(connection, author, "policy", json.dumps(changed))
        mark_unsettled_claims_due(connection)
    return after


def _with_shares_in_order(policy: Policy, changes: Collection[str]) -> Policy:
    """An audit share that is moved past the other takes that one with it, or else the change would do nothing."""
    if policy.least_audit_share <= policy.audit_share:
        return policy
    if "least_audit_share" in changes and "audit_share" in changes:
        raise BadFields(
            {"least_audit_share": "it cannot be more than the share that is audited while evidence is short"}
        )
    share = policy.audit_share if "audit_share" in changes else policy.least_audit_share
    return policy.model_copy(update={"audit_share": share, "least_audit_share": share})


def mark_unsettled_claims_due(connection: Connection) -> None:
    """Marks the claims that are unsettled, or that wait for a moment such as the end of their quiet days."""
    is_open = claims.c.status.in_(UNSETTLED) & ((claims.c.photos > 0) | claims.c.enrolled)
    mark_due(connection, is_open | claims.c.due_at.is_not(None), ~claims.c.erased)


def mark_due(connection: Connection, *conditions: sa.ColumnElement[bool]) -> None:
    """Has the settling job refresh some claims. Those that are being refreshed right now are left to that."""
    unlocked = sa.select(claims.c.id).where(*conditions).with_for_update(key_share=True, skip_locked=True)
    connection.execute(claims.update().where(claims.c.id.in_(unlocked)).values(due_at=clock.now()))
