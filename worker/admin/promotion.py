"""Puts a bundle in shadow, makes it active, or goes back to the one before."""

from typing import Any

import sqlalchemy as sa

from schemas.errors import BadInput, Conflict
from schemas.settings import Settings
from schemas.tables.governance import bundle_changes
from schemas.tables.ledger import photos
from worker.admin.candidates import activate
from worker.admin.comparison import compare_bundles
from worker.broker import wake_workers
from worker.db.database import TAU_LOCK, Database, count, lock
from worker.db.photo_queries import WAITING
from worker.inference.model import Model
from worker.policy import registry
from worker.policy.bundle_roles import ACTIVE, SHADOW, bundle_in_role, give_role
from worker.policy.programme import mark_unsettled_claims_due
from worker.scoring.queue.leases import ON_ANY_MACHINE
from worker.scoring.queue.requeue import in_unsettled_claims, rescore
from worker.scoring.queue.trials import awaiting_shadow
from worker.scoring.scorer import Scorer
from worker.scoring.shadow import score_in_shadow

ROLLBACK = "rollback"


def trial(db: Database, settings: Settings, written: str | None, author: str) -> dict[str, Any]:
    active = registry.active_bundle(db, settings)
    if written:
        name = _candidate(db, settings, written, active)
        with db.write() as connection:
            if bundle_in_role(connection, SHADOW) != name:
                give_role(connection, SHADOW, name, author, "trial")
    with db.read() as connection:
        if not (shadow := bundle_in_role(connection, SHADOW)):
            raise BadInput("No bundle is in shadow. Name one to start a trial.")
    # With a broker the workers score the live photos. Without one nobody else may be running.
    _catch_up(db, settings, shadow, audits_only=bool(settings.broker_url))
    return _compare(db, active, shadow)


def end_trial(db: Database, author: str) -> None:
    with db.write() as connection:
        give_role(connection, SHADOW, None, author, "trial ended")


def promote(db: Database, settings: Settings, written: str, author: str, reason: str, force: bool) -> dict[str, Any]:
    if force and not reason.strip():
        raise BadInput("--force needs --reason, which is kept in the log.")
    with db.read() as connection:
        active = bundle_in_role(connection)
    name = _candidate(db, settings, written, active)
    if not active:
        # A new ledger has no bundle to compare it with, and downloads none for the purpose.
        active = registry.activate_first(db, name, author, f"the first bundle. {reason}".strip())
    if active == name:
        return _compare(db, name, name)
    if not force:
        for bundle in (name, active):
            _catch_up(db, settings, bundle, audits_only=True)
    compared = _compare(db, active, name)
    if compared["worse"] and not force:
        raise Conflict(f"Bundle {name} was not promoted: {compared['worse']} To overrule, pass --force --reason.")
    activate(db, name, author, f"{'forced' if force else 'promoted'} on {compared['audits']} audits. {reason}".strip())
    return compared


def roll_back(db: Database, author: str) -> str:
    """Makes the bundle before the last promotion active again. Each call goes one promotion further back."""
    with db.write() as connection:
        lock(connection, TAU_LOCK)
        stack: list[str] = []
        for change in connection.execute(
            sa.select(bundle_changes).where(bundle_changes.c.role == ACTIVE).order_by(bundle_changes.c.id)
        ):
            stack = stack[:-1] if change.note == ROLLBACK else [*stack, change.bundle]
        if len(stack) < 2:
            raise BadInput("No earlier bundle was active.")
        give_role(connection, ACTIVE, stack[-2], author, ROLLBACK)
        mark_unsettled_claims_due(connection)
    return stack[-2]


def rescore_unsettled(db: Database, settings: Settings) -> int:
    queued = rescore(db, in_unsettled_claims(), registry.active_bundle(db, settings), None)
    wake_workers(settings)
    local = ~ON_ANY_MACHINE if settings.broker_url else sa.true()
    with db.read() as connection:
        has_local = count(connection, sa.select(photos.c.id).where(WAITING, local).limit(1))
    if has_local:
        with Scorer(db, settings) as scorer:
            scorer.drain(local)
    return queued


def _candidate(db: Database, settings: Settings, written: str, active: str | None) -> str:
    bundle = registry.resolve(db, settings, written)
    if bundle.name == active:
        raise BadInput(f"Bundle {active} is already active.")
    # A bundle that cannot be run must be refused here, not by every worker at once.
    Model(bundle, settings)
    return registry.register(db, settings, bundle)


def _catch_up(db: Database, settings: Settings, bundle: str, audits_only: bool) -> None:
    with db.read() as connection:
        behind = any(count(connection, query.limit(1)) for query in awaiting_shadow(connection, bundle, audits_only))
    if behind:
        with Scorer(db, settings, bundle) as scorer:
            while score_in_shadow(scorer, sa.true(), bundle, audits_only=audits_only):
                pass


def _compare(db: Database, active: str, candidate: str) -> dict[str, Any]:
    with db.read() as connection:
        return compare_bundles(connection, active, candidate).model_dump()
