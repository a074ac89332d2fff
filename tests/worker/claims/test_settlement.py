from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.perils import peril_of
from schemas.terms import Terms
from worker.claims.settlement import FoundLoss, MoneyFacts, Transfer, settle


def facts(*losses, sum_insured="1000", transfers=(), **terms):
    found = [FoundLoss(cause, peril_of(cause), extent) for cause, extent in losses]
    return MoneyFacts(True, found, Terms(**terms), sum_insured and Decimal(sum_insured), transfers=transfers)


@pytest.mark.parametrize(
    ("given", "state", "due"),
    [
        (facts(("drought", 40)), "due", "400"),
        (facts(("rust", 33), sum_insured="0.50"), "due", "0.17"),
        (facts(("drought", 30), ("WD", 50)), "due", "300"),
        (facts(("drought", 0)), "nothing_due", "0"),
        (facts(("drought", 0), sum_insured=None), "nothing_due", None),
        (facts(("drought", None)), "held", None),
        (facts(("drought", None), sum_insured=None), "due", None),
        (facts(("???", 40)), "held", None),
        (facts(("drought", 19), payout_threshold=20), "nothing_due", "0"),
        (facts(("drought", 49), payout_bands=[(20, 25), (50, 100)]), "due", "250"),
        (facts(("drought", 90), payout_cap=75), "due", "750"),
        (facts(("drought", 40), uncovered_perils="weeds; Drought"), "nothing_due", "0"),
        (facts(("drought", 80), transfers=[Transfer(Decimal(100), Decimal(10))]), "due", "700"),
        (facts(("drought", 80), transfers=[Transfer(None, Decimal(10))]), "due", "700"),
        (facts(("drought", 5), transfers=[Transfer(Decimal(100), Decimal(10))]), "overpaid", "-50"),
        (facts(("drought", 80), sum_insured=None, transfers=[Transfer(None, Decimal(10))]), "held", None),
    ],
)
def test_what_is_due(given, state, due):
    settled = settle(given)
    assert (settled.state, settled.due) == (state, due and Decimal(due))


@pytest.mark.parametrize("cause", ["weed", "WD", "Weed infestation", " WEEDS ", "striga"])
def test_weeds_are_not_paid_however_they_are_spelled(cause):
    assert settle(facts((cause, 50))).why_unpaid == "Its season's terms do not cover weeds."


@given(st.decimals(0, 10**9, places=2), st.lists(st.integers(0, 100), min_size=1), st.integers(0, 100))
def test_top_ups_add_up_to_the_worst_loss(sum_insured, extents, threshold):
    transfers = []
    for extent in extents:
        settled = settle(
            facts(("hail", extent), sum_insured=str(sum_insured), transfers=transfers, payout_threshold=threshold)
        )
        assert settled.state in ("due", "paid") or settled.why_unpaid
        if settled.state == "due":
            transfers.append(Transfer(settled.due, settled.share_due))
    at_once = settle(facts(("hail", max(extents)), sum_insured=str(sum_insured), payout_threshold=threshold))
    assert sum(transfer.amount for transfer in transfers) == at_once.entitlement <= sum_insured
