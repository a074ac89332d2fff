"""The forms that enrol a claim, correct it, and decide on its payment."""

from fastapi import APIRouter, Request, Response

from cropclaim.web.context import ChangedFields, Config, Db, Fields, Number, Reviewer, Supervisor
from cropclaim.web.pages.notices import go_back, go_to
from cropclaim.web.pages.rendering import render
from schemas.checking import checked
from schemas.labels import PaymentDecision
from schemas.payments import Correction, Enrolment, NewPaymentDecision, NewRuling
from worker.auth.roles import Right
from worker.claims.corrections import correct_claim
from worker.claims.queries import load_claim
from worker.intake.enrolling import enrol_claim
from worker.intake.importing import Sender
from worker.payments import decisions

router = APIRouter()
DECIDED = {
    PaymentDecision.HOLD: "The payment is held.",
    PaymentDecision.NOT_PAYABLE: "The claim is marked as not payable.",
    PaymentDecision.RELEASE: "The payment is released.",
}


@router.get("/enrol")
def enrol_page(request: Request, _: Reviewer) -> Response:
    return render(request, "claim/details.html", claim=None)


@router.post("/enrol")
def enrol(request: Request, db: Db, settings: Config, user: Reviewer, fields: Fields) -> Response:
    given = checked(Enrolment, {name: text for name, text in fields.items() if text})
    claim_id = enrol_claim(db, settings, given, Sender(user.name, user.may(Right.SUPERVISE)))
    return go_to(request, f"/claims/{claim_id}", f"{given.name} is enrolled.")


@router.get("/claims/{claim_id}/correct")
def correct_page(request: Request, db: Db, _: Supervisor, claim_id: Number) -> Response:
    with db.read() as connection:
        return render(request, "claim/details.html", claim=load_claim(connection, claim_id))


@router.post("/claims/{claim_id}/correct")
def correct(request: Request, db: Db, user: Supervisor, claim_id: Number, fields: ChangedFields) -> Response:
    if changed := {name: text or None for name, text in fields.items()}:
        correction = checked(Correction, changed)
        db.transact(lambda connection: correct_claim(connection, claim_id, correction, user.name))
    return go_to(request, f"/claims/{claim_id}", "The details are corrected." if changed else "Nothing was changed.")


@router.post("/claims/{claim_id}/payment")
def decide(request: Request, db: Db, user: Supervisor, claim_id: Number, fields: Fields) -> Response:
    decided = checked(NewPaymentDecision, fields)
    db.transact(lambda connection: decisions.decide_payment(connection, claim_id, decided, user.name))
    return go_back(request, f"/claims/{claim_id}", DECIDED[decided.decision])


@router.post("/claims/{claim_id}/ruling")
def rule(request: Request, db: Db, user: Supervisor, claim_id: Number, fields: Fields) -> Response:
    ruled = checked(NewRuling, fields)
    db.transact(lambda connection: decisions.rule_on(connection, claim_id, ruled, user.name))
    return go_back(request, f"/claims/{claim_id}", "Your ruling is stored.")
