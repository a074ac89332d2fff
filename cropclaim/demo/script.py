"""Plays the people of the synthetic programme, so that every page of the desk has something on it."""

from functools import partial

import sqlalchemy as sa

from cropclaim.demo.season import ENDED, Plot, plots
from schemas.labels import Finding, PaymentDecision, PaymentState, Priority, Role, Task
from schemas.payments import NewPaymentDecision
from schemas.review import NewAssessment
from schemas.tables.claims import claims, review_queue
from worker.auth.roles import User
from worker.auth.users import add_user, new_password, user_named
from worker.calibration.versions import recalibrate
from worker.db.database import Database
from worker.payments.batches import make_batch
from worker.payments.decisions import decide_payment
from worker.payments.terms import change_terms
from worker.policy.programme import change_policy
from worker.review.assessing import assess

AUTHOR = "demo"
# So that a few dozen claims are enough for a certificate and a candidate.
SMALL_PROGRAMME = {
    "recall_floor": "0.8",
    "confidence": "0.8",
    "audit_share": "0.5",
    "refit_claims": "8",
    "second_opinion_share": "0.25",
}
NOTE = "A script has answered the ended season's audits from what was drawn. The demo's recall floor is only 80%."


def set_up(db: Database) -> None:
    db.transact(partial(change_policy, changes=SMALL_PROGRAMME, author=AUTHOR))
    db.transact(partial(change_terms, season=ENDED, changes={"payout_threshold": "20"}, author=AUTHOR))


def work_ended_season(db: Database) -> None:
    """Answers its audits and the claims to learn from, certifies tau and pays some. The rest is left in the queue."""
    first, second = (_reviewer(db, name) for name in ("script-1", "script-2"))
    _answer(db, first, review_queue.c.priority == Priority.AUDIT)
    db.transact(partial(make_batch, author=AUTHOR))
    _answer(db, first, review_queue.c.priority == Priority.LEARNING)
    _answer(db, second, review_queue.c.task == Task.SECOND_OPINION)
    recalibrate(db, AUTHOR)
    with db.write() as connection:
        if due := connection.scalar(sa.select(sa.func.min(claims.c.id)).where(claims.c.payment == PaymentState.DUE)):
            decide_payment(
                connection,
                due,
                NewPaymentDecision(decision=PaymentDecision.HOLD, reason="The premium has not arrived."),
                AUTHOR,
            )


def _reviewer(db: Database, name: str) -> User:
    with db.write() as connection:
        add_user(connection, name, Role.AGRONOMIST, new_password(), AUTHOR)
        return User(user_named(connection, name).id, name, Role.AGRONOMIST)


def _answer(db: Database, user: User, which: sa.ColumnElement[bool]) -> None:
    drawn = {plot.name: plot for plot in plots()}
    with db.write() as connection:
        for claim in connection.execute(
            sa.select(*claims.c["id", "name", "evidence"]).join(review_queue).where(which)
        ).all():
            assess(connection, user, claim.id, _as_drawn(drawn[claim.name], claim.evidence))


def _as_drawn(plot: Plot, evidence: str) -> NewAssessment:
    finding = Finding.HEALTHY if plot.condition == "healthy" else Finding.DAMAGED
    return NewAssessment(evidence=evidence, finding=finding, crop=plot.crop, cause=plot.condition, extent=plot.extent)
