import pytest

from schemas.errors import BadInput, Conflict
from schemas.payments import NewPaymentDecision, NewRuling
from worker.payments.decisions import decide_payment, mark_returned, rule_on


def decide(office, name, decision, reason=""):
    office.do(decide_payment, office.claim(name).id, NewPaymentDecision(decision=decision, reason=reason), "boss")


def rule(office, name, other, ruling):
    office.do(rule_on, office.claim(name).id, NewRuling(other_id=office.claim(other).id, ruling=ruling), "boss")


@pytest.mark.parametrize("decision", ["hold", "not_payable"])
def test_a_stopped_claim_says_why_and_is_paid_once_released(assessed, decision):
    decide(assessed, "dry", decision, "The premium is unpaid.")
    assert assessed.pay() == {} and "The premium is unpaid." in assessed.claim("dry").why_unpaid
    decide(assessed, "dry", "release")
    assert assessed.pay() == {"dry": 300}


def test_stopping_a_claim_needs_a_reason(assessed):
    with pytest.raises(BadInput, match="reason"):
        decide(assessed, "dry", "not_payable")


def test_a_returned_transfer_is_due_again_once(assessed):
    assessed.pay()
    assessed.do(mark_returned, "b00001-c0000001 ", "No such account.", "boss")
    assert assessed.pay() == {"dry": 300}
    with pytest.raises(Conflict, match="already"):
        assessed.do(mark_returned, "B00001-C0000001", "", "boss")


@pytest.fixture(params=["a photo", "a plot"])
def twins(assessed, request):
    """A second claim that shares something with the first."""
    content, plot = ("dry", "P9") if request.param == "a photo" else ("dry 2", "p1")
    assessed.score(
        {"twin/1.jpg": content}, f"claim,season,plot,farmer,sum_insured,currency\ntwin,LR26,{plot},F9,1000,KES\n"
    )
    assessed.assess_all(30)
    return assessed


def test_two_claims_are_held_until_both_are_ruled_to_stand(twins):
    assert twins.pay() == {}
    with pytest.raises(Conflict, match="must rule"):
        decide(twins, "twin", "release")
    rule(twins, "twin", "dry", "both_stand")
    assert twins.pay() == {"dry": 300, "twin": 300}


def test_two_claims_that_are_one_are_paid_once(twins):
    rule(twins, "dry", "twin", "one_claim")
    twins.assess_all(30)
    assert twins.pay() == {"dry": 300}
    twins.score(manifest="claim,season\ntwin,LR26\n")
    assert sorted(twins.standing().values()) == ["dry", "fine", "weedy"]


def test_a_ruling_on_the_first_copy_does_not_free_two_later_ones(office):
    for name in "abc":
        office.score({f"{name}/1.jpg": "dry", f"{name}/2.jpg": f"dry {name}"})
    office.assess_all()
    rule(office, "a", "b", "both_stand")
    rule(office, "a", "c", "both_stand")
    assert office.pay() == {"a": None}
