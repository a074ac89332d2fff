"""Stores a manifest's claims and rows, together with the files that it lists."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from more_itertools import constrained_batches
from sqlalchemy import Connection

from schemas.labels import SETTLED, GroupedBy, LinkKind, PaymentDecision, PaymentState, name_key
from schemas.rows import ClaimRow
from schemas.tables.claims import claims
from schemas.tables.ledger import other_places
from schemas.tables.payments import payment_decisions
from worker import clock
from worker.claims.corrections import ATTRIBUTES, Change, apply_changes
from worker.claims.queries import load_claims, lock_claims
from worker.claims.refresh import refresh_claims
from worker.claims.regrouping import link_claims, merge_claims, move_photos
from worker.claims.relations import assessed_claims_on
from worker.db.bulk import insert_each
from worker.db.database import INTAKE_LOCK, Database, in_values, lock
from worker.intake.delivery import Delivery, Intake, Placement, Receipt, add_photos, note_known_files, read_files
from worker.intake.finding import MatchedClaim, MatchedManifest
from worker.intake.grouping import adopt_folders, new_claim
from worker.intake.listed_rows import store_rows
from worker.intake.manifest import ClaimManifest
from worker.intake.paths import folder_key
from worker.intake.planning import Plan, Planner
from worker.storage.base import StoredFile
from worker.storage.sources import Source

ROWS_A_TRANSACTION = 2000
# What decides who is paid, and how much.
MONEY_FIELDS = ("farmer", "payee", "sum_insured", "currency")


class Sender(NamedTuple):
    """Who sent a manifest. Where they may not pay, their change to a claim's money holds it for a supervisor."""

    name: str
    may_pay: bool = True


def import_manifest(
    db: Database, intake: Intake, manifest: ClaimManifest, files: Sequence[StoredFile], sender: Sender
) -> Receipt:
    """Stores a manifest, and enters those of the source's `files` that belong to its claims.

    Each claim is stored whole in one transaction, so none is ever complete with only some of its rows.
    """
    with db.read() as connection:
        matched = MatchedManifest(connection, intake.source, manifest, files)
    if detached := [place.number // 2 for place in matched.detached]:
        with db.write() as connection:
            connection.execute(other_places.delete().where(in_values(connection, other_places.c.id, detached)))
    receipt, at = Receipt(), clock.now()
    for some in constrained_batches(
        matched.claims, ROWS_A_TRANSACTION, get_len=lambda one: len(one.matches) or 1, strict=False
    ):
        keys = dict.fromkeys(match.key for claim in some for match in claim.matches if match.key)
        delivery = read_files(db, intake, [matched.files[key] for key in keys])
        receipt.add(db.transact(partial(_store, manifest=matched, some=some, delivery=delivery, sender=sender, at=at)))
    return receipt


def _store(
    connection: Connection,
    manifest: MatchedManifest,
    some: Sequence[MatchedClaim],
    delivery: Delivery,
    sender: Sender,
    at: datetime,
) -> Receipt:
    lock(connection, INTAKE_LOCK)
    found, touched = note_known_files(connection, delivery)
    planner = Planner(connection, manifest, some, delivery, found)
    plans = [plan for plan in map(planner.plan, some) if plan]
    into = {merged: plan.claim.id for plan in plans if plan.claim for merged in plan.merged}
    touched |= merge_claims(connection, into, sender.name)
    touched |= _correct_claims(connection, plans, sender)
    planned = list(zip(plans, _claim_ids(connection, plans, manifest.source), strict=True))
    doubles = [(claim_id, into.get(other, other)) for plan, claim_id in planned for other in plan.doubles]
    link_claims(connection, doubles, LinkKind.DOUBLE)

    moves: dict[GroupedBy, dict[int, int]] = {GroupedBy.FOLDER: {}, GroupedBy.MANIFEST: {}}
    placements = {}
    for plan, claim_id in planned:
        listed = set(plan.matched.rows.values())
        for match, place in plan.photos.items():
            tie = GroupedBy.MANIFEST if match in listed else GroupedBy.FOLDER
            if place.claim_id != claim_id or place.tie not in (tie, GroupedBy.MANIFEST):
                moves[tie][place.photo_id] = claim_id
        for match, file in plan.new_files.items():
            placements[file.key] = Placement(claim_id, GroupedBy.MANIFEST if match in listed else GroupedBy.FOLDER)
    for tie, moved in moves.items():
        touched |= move_photos(connection, moved, tie)
    photo_of, new = add_photos(connection, delivery, placements)
    store_rows(connection, manifest, planned, photo_of, at)
    folders = {
        folder_key(manifest.source.below(one)): claim_id for plan, claim_id in planned for one in plan.matched.folders
    }
    adopt_folders(connection, folders)
    ids = {claim_id for _, claim_id in planned}
    refresh_claims(connection, touched | ids | {other for _, other in doubles})
    # Only now do the new claims stand, and hold the others on their plots.
    plots = {name_key(plot) for plan in plans if (plot := plan.matched.listed.fields.get("plot"))}
    refresh_claims(connection, assessed_claims_on(connection, plots))
    return Receipt(new, len(some) - len(plans), ids)


def _values(plan: Plan) -> dict[str, Any]:
    listed = plan.matched.listed
    names = {} if plan.keeps_name else {"name": listed.name} | ({"season": listed.season} if listed.season else {})
    values = listed.fields | names | ({} if listed.photos else {"enrolled": True})
    # A loss that is reported with no date counts from the first day that we heard of it.
    if values.get("loss_reported") is True:
        values["loss_reported"] = (plan.claim and plan.claim.loss_reported) or clock.now().date()
    return values


def _correct_claims(connection: Connection, plans: Sequence[Plan], sender: Sender) -> set[int]:
    """Gives the stored claims what the manifest says. A field that it does not give keeps its value."""
    values_of = {plan.claim.id: _values(plan) for plan in plans if plan.claim}
    lock_claims(connection, values_of)
    changes = [
        Change(claim, values_of[claim.id] | {"tie": GroupedBy.MANIFEST}) for claim in load_claims(connection, values_of)
    ]
    touched = apply_changes(connection, changes, sender.name)
    if not sender.may_pay:
        _hold_where_money_changed(connection, [change.claim for change in changes], sender.name)
    return touched


def _hold_where_money_changed(connection: Connection, before: Sequence[ClaimRow], author: str) -> None:
    holds = []
    for old, new in zip(before, load_claims(connection, [claim.id for claim in before]), strict=True):
        was_known = old.status in SETTLED or any(getattr(old, name) is not None for name in MONEY_FIELDS)
        changed = [name for name in MONEY_FIELDS if getattr(old, name) != getattr(new, name)]
        if was_known and changed and old.payment != PaymentState.NOT_PAYABLE:
            reason = f"An upload changed its {', '.join(changed).replace('_', ' ')}."
            holds.append({"claim_id": old.id, "reason": reason})
    signed = {"at": clock.now(), "author": author, "decision": PaymentDecision.HOLD.value}
    insert_each(connection, payment_decisions, [signed | hold for hold in holds])


def _claim_ids(connection: Connection, plans: Sequence[Plan], source: Source) -> list[int]:
    """The claim of each plan, made where there is none."""
    blank = dict.fromkeys((*ATTRIBUTES, "extra")) | {"declared_complete": False, "enrolled": False}
    rows = []
    for plan in (plan for plan in plans if not plan.claim):
        listed, values = plan.matched.listed, _values(plan)
        rows.append(blank | values | new_claim(listed.key, listed.name, source, GroupedBy.MANIFEST, values))
    made = {row.key: row.id for row in insert_each(connection, claims, rows, returning=("key", "id"))}
    return [plan.claim.id if plan.claim else made[plan.matched.listed.key] for plan in plans]
