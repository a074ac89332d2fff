"""Enrol and correct claims, and decide on their payment."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from cropclaim.cli.common import AsJson, ClaimArgument, author, connect, connect_settled, pairs, report, say
from schemas.labels import PaymentDecision, Ruling, normalise

if TYPE_CHECKING:
    from worker.db.database import Database

app = typer.Typer()
Fields = Annotated[list[str] | None, typer.Argument(metavar="FIELD=VALUE...")]
Why = Annotated[str, typer.Option("--reason", help="It is kept in the claim's history.")]


def show_accounts(db: "Database", ids: Sequence[int], as_json: bool) -> None:
    from worker.claims.queries import load_claims
    from worker.reports.account_story import account_in_words
    from worker.review.listing import claim_summaries

    with db.read() as connection:
        found = load_claims(connection, ids)
        lines = [f"Claim {claim.name} (#{claim.id}). {account_in_words(claim)}" for claim in found]
        report(claim_summaries(connection, found), as_json, lambda _: say(*lines))


def _fields(written: list[str] | None) -> dict[str, str | None]:
    other_names = {"crop": "insured_crop", "claim": "name"}
    return {other_names.get(normalise(name), normalise(name)): text or None for name, text in pairs(written).items()}


@app.command()
def enrol(
    name: Annotated[str, typer.Argument(help="The claim's id.")], fields: Fields = None, as_json: AsJson = False
) -> None:
    """Enrol one claim, such as C-17 season=LR2026 plot=P-4 sum_insured=12000 currency=KES."""
    from schemas.checking import checked
    from schemas.payments import Enrolment
    from worker.intake.enrolling import enrol_claim
    from worker.intake.importing import Sender

    given = checked(Enrolment, _fields(fields) | {"name": name})
    db, settings = connect()
    show_accounts(db, [enrol_claim(db, settings, given, Sender(author()))], as_json)


@app.command()
def correct(claim: ClaimArgument, fields: Fields = None, as_json: AsJson = False) -> None:
    """Change a claim's attributes, such as name=C-18 payee=0712345678. An empty value clears one."""
    from schemas.checking import checked
    from schemas.payments import Correction
    from worker.claims.corrections import correct_claim

    correction = checked(Correction, _fields(fields))
    db, (claim_id,) = _find(claim)
    db.transact(lambda connection: correct_claim(connection, claim_id, correction, author()))
    show_accounts(db, [claim_id], as_json)


@app.command()
def hold(claim: ClaimArgument, reason: Why, as_json: AsJson = False) -> None:
    """Keep a claim out of batches until it is released."""
    _decide(claim, PaymentDecision.HOLD, reason, as_json)


@app.command()
def not_payable(claim: ClaimArgument, reason: Why, as_json: AsJson = False) -> None:
    """Decide that a claim is not to be paid."""
    _decide(claim, PaymentDecision.NOT_PAYABLE, reason, as_json)


@app.command()
def release(claim: ClaimArgument, reason: Why = "", as_json: AsJson = False) -> None:
    """Lift a hold, or a decision not to pay."""
    _decide(claim, PaymentDecision.RELEASE, reason, as_json)


@app.command()
def merge(claim: ClaimArgument, other: ClaimArgument, reason: Why = "", as_json: AsJson = False) -> None:
    """Rule that two claims are one. CLAIM lives on, with OTHER's photos and payments. This cannot be undone."""
    _rule(claim, other, Ruling.ONE_CLAIM, reason, as_json)


@app.command()
def both_stand(claim: ClaimArgument, other: ClaimArgument, reason: Why = "", as_json: AsJson = False) -> None:
    """Rule that two claims which share a photo or a plot may both be paid."""
    _rule(claim, other, Ruling.BOTH_STAND, reason, as_json)


def _find(*names: str) -> tuple["Database", list[int]]:
    from worker.claims.search import claim_named

    db, _ = connect_settled()
    with db.read() as connection:
        return db, [claim_named(connection, name) for name in names]


def _decide(claim: str, decision: PaymentDecision, reason: str, as_json: bool) -> None:
    from schemas.checking import checked
    from schemas.payments import NewPaymentDecision
    from worker.payments.decisions import decide_payment

    decided = checked(NewPaymentDecision, {"decision": decision, "reason": reason})
    db, ids = _find(claim)
    db.transact(lambda connection: decide_payment(connection, ids[0], decided, author()))
    show_accounts(db, ids, as_json)


def _rule(claim: str, other: str, ruling: Ruling, reason: str, as_json: bool) -> None:
    from schemas.checking import checked
    from schemas.payments import NewRuling
    from worker.payments.decisions import rule_on

    db, ids = _find(claim, other)
    ruled = checked(NewRuling, {"other_id": ids[1], "ruling": ruling, "reason": reason})
    db.transact(lambda connection: rule_on(connection, ids[0], ruled, author()))
    show_accounts(db, ids, as_json)
