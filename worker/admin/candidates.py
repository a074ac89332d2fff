"""Fits a candidate bundle on the schedule, and lets a supervisor promote it. Nothing here loads a network."""

import math
import multiprocessing
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import BadInput, Conflict
from schemas.labels import Priority
from schemas.reports import Candidate
from schemas.settings import Settings
from schemas.tables.claims import assessments, claims, review_queue
from schemas.tables.governance import audits, refits
from worker import clock
from worker.broker import wake_workers
from worker.db.database import TAU_LOCK, Database, count, lock
from worker.policy.bundle_roles import ACTIVE, SCHEDULE, SHADOW, bundle_in_role, give_role, is_persons_trial
from worker.policy.programme import current_policy, mark_unsettled_claims_due
from worker.scoring.queue.leases import ON_ANY_MACHINE
from worker.scoring.queue.requeue import in_unsettled_claims, rescore
from worker.scoring.queue.trials import awaiting_shadow

# Named and not imported: it runs in a process of its own, which gives its memory back and keeps torch out of this one.
FITTER = "training.refit:fit_candidate"
# Each candidate that is tried on the audits costs its successors some confidence, so few are made.
GROWTH, SLOW_GROWTH, SLOWLY = 2, 1.2, timedelta(days=30)
LEARNABLE = (
    sa.select(claims.c.id)
    .join(assessments, assessments.c.id == claims.c.assessment_id)
    .where(assessments.c.user_id.is_not(None), ~claims.c.erased, ~sa.exists().where(audits.c.claim_id == claims.c.id))
)


def refit_when_due(db: Database, settings: Settings) -> bool:
    """Fits a candidate if enough claims have been assessed since the last, and says whether it did."""
    with db.read() as connection:
        if why_no_refit(connection):
            return False
        learnable = count(connection, LEARNABLE)
    name, why_not = None, None
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            name = process.submit(_fit, settings).result()
    except BadInput as error:
        why_not = str(error)[:500]
    with db.write() as connection:
        connection.execute(refits.insert().values(at=clock.now(), claims=learnable, bundle=name, why_not=why_not))
        if name and name != bundle_in_role(connection) and not is_persons_trial(connection):
            give_role(connection, SHADOW, name, SCHEDULE, f"fitted on {learnable} assessed claims")
    wake_workers(settings)
    return bool(name)


def why_no_refit(connection: Connection) -> str | None:
    """What the next refit waits for, or None if it is due."""
    if not (wanted := current_policy(connection).refit_claims):
        return "The policy turns learning from reviews off, so no candidate is fitted."
    if is_persons_trial(connection):
        return "A person's trial is running."
    failure = ""
    if last := connection.execute(sa.select(refits).order_by(refits.c.id.desc()).limit(1)).first():
        growth = SLOW_GROWTH if last.why_not or clock.now() > last.at + SLOWLY else GROWTH
        wanted = max(wanted, math.ceil(growth * last.claims))
        failure = f" The last attempt failed: {last.why_not}" if last.why_not else ""
    if (learnable := count(connection, LEARNABLE)) < wanted:
        return f"A candidate needs {wanted:,} assessed claims outside the audits, and there are {learnable:,}.{failure}"
    waiting = count(connection, sa.select(review_queue.c.claim_id).where(review_queue.c.priority == Priority.LEARNING))
    if waiting and learnable < GROWTH * wanted:
        return f"A candidate is fitted once the {waiting:,} claims that were picked to learn from are assessed."
    return None


def candidate(connection: Connection) -> Candidate:
    """The bundle on trial beside the active one, as the desk shows it."""
    # Imported here, so that beat and idle workers do not load SciPy.
    from worker.admin.comparison import compare_bundles

    active, shadow = bundle_in_role(connection), bundle_in_role(connection, SHADOW)
    if not active or not shadow:
        return Candidate(
            comparison=None, photos_to_score=0, awaited=why_no_refit(connection) or "A candidate is being fitted."
        )
    comparison = compare_bundles(connection, active, shadow)
    behind = sum(count(connection, query) for query in awaiting_shadow(connection, shadow, audits_only=True))
    awaited = None
    if behind:
        awaited = f"The candidate has yet to score {behind:,} audited photos."
    elif not comparison.audits:
        awaited = "No blind audit has been answered that the two could be compared on."
    return Candidate(comparison=comparison, photos_to_score=behind, awaited=awaited)


def promote_candidate(db: Database, settings: Settings, name: str, author: str) -> None:
    """Makes the bundle on trial active unless it does worse, and queues the unsettled claims' photos for it."""
    with db.read() as connection:
        shown = candidate(connection)
    if not shown.comparison or shown.comparison.candidate != name:
        raise Conflict(f"Bundle {name} is no longer the candidate.")
    if shown.awaited or shown.comparison.worse:
        raise Conflict(shown.awaited or f"Bundle {name} was not promoted: {shown.comparison.worse}")
    activate(db, name, author, f"promoted on {shown.comparison.audits} audits.")
    # No worker would ever take the photos of a folder on another machine.
    rescore(db, in_unsettled_claims() & (ON_ANY_MACHINE if settings.broker_url else sa.true()), name, None)
    wake_workers(settings)


def activate(db: Database, name: str, author: str, note: str) -> None:
    """Makes a bundle active, and certifies it on the earlier audits that it has scored."""
    from worker.calibration.versions import recalibrate_on_new_evidence

    with db.write() as connection:
        lock(connection, TAU_LOCK)
        give_role(connection, ACTIVE, name, author, note)
        if bundle_in_role(connection, SHADOW) == name:
            give_role(connection, SHADOW, None, author, "promoted")
        mark_unsettled_claims_due(connection)
    recalibrate_on_new_evidence(db)


def _fit(settings: Settings) -> str:
    return str(pkgutil.resolve_name(FITTER)(settings))
