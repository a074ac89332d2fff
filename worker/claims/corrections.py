"""Changes claims' attributes. Each change is kept as history, with its old and new value."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import BadInput, Conflict
from schemas.labels import GroupedBy, name_key
from schemas.payments import Correction
from schemas.rows import ClaimChangeRow, ClaimRow
from schemas.searching import SEARCHED, search_text
from schemas.tables.claims import claim_changes, claim_folders, claims
from worker import clock
from worker.claims.identity import claim_key, retired_key
from worker.claims.queries import load_claim, lock_claims
from worker.claims.refresh import refresh_claims
from worker.claims.relations import assessed_claims_on
from worker.db.activity import log_activity
from worker.db.bulk import insert_each, update_each
from worker.db.database import INTAKE_LOCK, in_values, lock
from worker.db.rows import fetch_all

ATTRIBUTES = (
    *("name", "season", "plot", "farmer", "farmer_name", "phone", "payee", "sum_insured", "currency", "loss_reported"),
    *(
        "insured_crop",
        "region",
        "submitter",
        "season_start",
        "season_end",
        "latitude",
        "longitude",
        "declared_complete",
    ),
)
# Stored with the attributes, and no part of the history.
BOOKKEEPING = ("key", "tie", "source", "extra", "enrolled")
SAME_IN_ANY_CASE = ("name", "season", "plot", "farmer")


class Change(NamedTuple):
    claim: ClaimRow
    values: Mapping[str, Any]


def correct_claim(connection: Connection, claim_id: int, correction: Correction, author: str) -> None:
    """Applies a person's correction."""
    lock(connection, INTAKE_LOCK)
    lock_claims(connection, [claim_id])
    claim = load_claim(connection, claim_id)
    check_stands(claim)
    values = {name: None if value == "" else value for name, value in correction.model_dump(exclude_unset=True).items()}
    if not values or ("name" in values and not values["name"]):
        raise BadInput("Give at least one attribute to change. A claim's name cannot be empty.")
    name, season = values.get("name") or claim.name, values.get("season", claim.season)
    # A folder's claim becomes the insurer's own once a person names it or its season.
    if claim.tie == GroupedBy.MANIFEST or (name, season) != (claim.name, claim.season):
        values["tie"] = GroupedBy.MANIFEST
        _make_room(connection, claim_key(name, season), claim_id)
    refresh_claims(connection, apply_changes(connection, [Change(claim, values)], author, by_hand=True))
    if _differing(claim, values, by_hand=True).keys() & set(ATTRIBUTES):
        log_activity(connection, author, "correct", f"claim #{claim_id}")


def check_stands(claim: ClaimRow) -> None:
    """Refuses to act on a claim that was erased, or merged into another."""
    if claim.erased:
        raise Conflict(f"Claim #{claim.id} was erased.")
    if claim.merged_into:
        raise Conflict(f"Claim #{claim.id} is now part of claim #{claim.merged_into}.")


def apply_changes(connection: Connection, changes: Sequence[Change], author: str, by_hand: bool = False) -> set[int]:
    """Gives locked claims new values, and returns the claims that need a refresh."""
    changes = [Change(claim, _differing(claim, values, by_hand)) for claim, values in changes]
    if not by_hand:
        changes = _without_corrected_values(connection, changes)
    signed = {"at": clock.now(), "author": author, "by_hand": by_hand}
    updates: list[dict[str, Any]] = []
    history, folders, plots = [], [], set()
    for claim, values in (change for change in changes if change.values):
        new = claim._replace(**values)
        if new.tie == GroupedBy.MANIFEST:
            new = new._replace(key=claim_key(new.name, new.season))
        if new.key != claim.key and (claim.tie == GroupedBy.FOLDER or (by_hand and claim.tie == GroupedBy.MANIFEST)):
            folders.append({"key": claim.key, "claim_id": claim.id})
        row = {name: getattr(new, name) for name in ("id", *ATTRIBUTES, *BOOKKEEPING)}
        updates.append(row | search_columns(row) | {"feed_position": None})
        history += [
            signed | {"claim_id": claim.id, "field": name, "old": _text(getattr(claim, name)), "new": _text(value)}
            for name, value in values.items()
            if name in ATTRIBUTES
        ]
        if values.keys() & {"plot", "season"}:
            plots |= {claim.plot_key, updates[-1]["plot_key"]}
    update_each(connection, claims, updates)
    insert_each(connection, claim_changes, history)
    # Later photos in its folder are still its own, and so are rows that have the name which a person corrected.
    insert_each(connection, claim_folders, folders, skip_known=True)
    return {row["id"] for row in updates} | assessed_claims_on(connection, plots)


def search_columns(attributes: Mapping[str, Any]) -> dict[str, str | None]:
    plot = attributes.get("plot")
    return {
        "search_name": name_key(attributes["name"]),
        "search_text": search_text(map(attributes.get, SEARCHED)),
        "plot_key": name_key(plot) if plot else None,
    }


def changes_of(connection: Connection, ids: Sequence[int]) -> list[ClaimChangeRow]:
    query = sa.select(claim_changes).where(in_values(connection, claim_changes.c.claim_id, ids))
    return fetch_all(connection, ClaimChangeRow, query.order_by(claim_changes.c.id))


def _make_room(connection: Connection, key: str, claim_id: int) -> None:
    """Frees a name for a claim. Only a claim that was merged into this one gives it up."""
    holder = connection.execute(sa.select(claims.c.id, claims.c.merged_into).where(claims.c.key == key)).first()
    if not holder or holder.id == claim_id:
        return
    if holder.merged_into != claim_id:
        raise Conflict(f"Claim #{holder.id} already has that name and season. If the two are one claim, merge them.")
    connection.execute(claims.update().where(claims.c.id == holder.id).values(key=retired_key(holder.id)))


def _differing(claim: ClaimRow, values: Mapping[str, Any], by_hand: bool) -> dict[str, Any]:
    def is_same(name: str, old: Any, new: Any) -> bool:
        if name in SAME_IN_ANY_CASE and old and new and claim.tie == GroupedBy.MANIFEST and not by_hand:
            return name_key(old) == name_key(new)
        return bool(old == new)

    return {name: value for name, value in values.items() if not is_same(name, getattr(claim, name), value)}


def _without_corrected_values(connection: Connection, changes: Sequence[Change]) -> list[Change]:
    """Drops the values that a person has corrected, so that a manifest which still has them does not undo that."""
    corrected: dict[tuple[int, str], set[str | None]] = {}
    for row in changes_of(connection, [change.claim.id for change in changes if change.values]):
        if row.by_hand:
            corrected.setdefault((row.claim_id, row.field), set()).add(row.old)
        else:
            corrected.pop((row.claim_id, row.field), None)
    return [
        Change(
            claim, {name: new for name, new in values.items() if _text(new) not in corrected.get((claim.id, name), ())}
        )
        for claim, values in changes
    ]


def _text(value: object) -> str | None:
    return None if value is None else str(value)
