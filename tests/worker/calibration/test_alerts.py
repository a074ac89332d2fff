from worker.calibration.alerts import backlog_alerts
from worker.policy.current import active_rules


def test_a_queue_that_needs_more_hours_than_remain_is_an_alert(ledger):
    ledger.add({f"c{i}/1.jpg": 0.9 for i in range(40)})
    assert not ledger.do(backlog_alerts, ledger.do(active_rules))
    ledger.policy(weekly_hours=1)
    assert ledger.do(backlog_alerts, ledger.do(active_rules))
