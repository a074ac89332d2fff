import pytest

from tests.support.ledger import STRANGE
from worker.policy.current import active_rules


@pytest.fixture
def ledger(ledger):
    ledger.policy(fast_track_precision=0.9, fast_track=True)
    ledger.certify(ledger.user("a"))
    return ledger


def test_it_is_off_until_asked_for(ledger):
    ledger.policy(fast_track=False)
    ledger.complete({"dry": 0.999})
    assert ledger.status("dry")[0] == "in_review"


def test_it_confirms_only_clear_covered_damage(ledger):
    ledger.complete({"dry": 0.999, "doubtful": 0.61})
    ledger.complete({"weedy": 0.999}, cause="weeds")
    assert [ledger.status(name)[1] for name in ("dry", "doubtful", "weedy")] == ["fast_track", "damage", "damage"]
    assert "dry" in ledger.pay()


def test_one_photo_in_five_does_not_speak_for_a_claim(ledger):
    ledger.manifest("claim,photo,complete\n" + "".join(f"stray,stray/{i}.jpg,yes\n" for i in range(5)))
    ledger.add({f"stray/{i}.jpg": STRANGE if i else 0.999 for i in range(5)})
    assert ledger.status("stray") == ("in_review", "damage")


def test_other_perils_end_it(ledger):
    ledger.policy(uncovered_perils="weeds,pest")
    assert not ledger.do(active_rules).fast_tracks
