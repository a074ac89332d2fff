from concurrent.futures import ThreadPoolExecutor

import pytest

from worker.payments import batches


@pytest.fixture
def user(ledger):
    """Has assessed a covered loss, an uncovered one and a healthy claim."""
    user = ledger.user("a")
    ledger.add({f"{name}/1.jpg": 0.9 for name in ("dry", "weedy", "fine")})
    ledger.answer(user, "dry", "damaged", extent=30)
    ledger.answer(user, "weedy", "damaged", cause="Weeds")
    ledger.answer(user, "fine", "healthy")
    return user


def test_racing_supervisors_pay_a_covered_loss_once(ledger, user):
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(lambda _: ledger.do(batches.make_batch, "boss"), range(2))) == {1, None}
    assert ledger.do(lambda c: [(row["claim"], row["extent"]) for row in batches.batch_rows(c, 1)[1]]) == [("dry", 30)]


def test_a_claim_that_is_assessed_again_is_listed_and_not_sent_twice(ledger, user):
    ledger.do(batches.make_batch, "boss")
    ledger.add({"dry/2.jpg": 0.9})
    ledger.answer(user, "dry", "damaged", extent=80)
    assert ledger.do(batches.make_batch, "boss") is None
    assert [claim.name for claim in ledger.do(batches.changed_since_sent)] == ["dry"]
