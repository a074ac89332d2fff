import pytest

from tests.support.ledger import STRANGE
from worker.alerts import open_alerts
from worker.calibration.drift import Tally, changes
from worker.jobs.catalogue import check_drift
from worker.policy.current import active_rules


def test_drift_must_be_large_and_beyond_chance():
    def tally(photos, unrecognised):
        made = Tally()
        made.photos, made.unrecognised, made.scores[0] = photos, round(photos * unrecognised), photos
        return made

    assert changes(tally(5000, 0.05), tally(1000, 0.4)) == ["the unrecognised share went from 5% to 40%"]
    assert not changes(tally(50_000, 0.05), tally(50_000, 0.1))
    assert not changes(tally(5000, 0.05), tally(20, 0.9))


@pytest.mark.slow
def test_drift_raises_an_alert_and_the_audit_share(ledger, later):
    ledger.certify(ledger.user("a"), damaged=250)
    later(days=8)
    ledger.add({f"new{i}/1.jpg": STRANGE for i in range(120)})
    ledger.policy(audit_share=1)
    assert ledger.do(active_rules).audit_share < 1
    check_drift(ledger.db, ledger.settings)
    assert "unrecognised share went from 0% to 100%" in ledger.do(open_alerts)[0].message
    assert ledger.do(active_rules).audit_share == 1
