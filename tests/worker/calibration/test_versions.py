import pytest

from schemas.errors import BadInput
from worker.calibration import alerts, versions
from worker.calibration.overview import tau_overview
from worker.claims.refresh import refresh_due
from worker.policy.bundle_roles import ACTIVE, give_role
from worker.policy.current import active_rules

CLEARED = ("no_damage_found", "cleared")


def test_too_few_audits_say_how_many_more_and_routed_reviews_are_no_evidence(ledger):
    user = ledger.user("a")
    ledger.complete({f"r{i}": 0.95 for i in range(30)})
    for i in range(30):
        ledger.answer(user, f"r{i}", "damaged")
    (certificate,) = ledger.certify(user, damaged=40).certificates
    assert (certificate.tau, certificate.more_damaged_needed, certificate.more_audits_needed) == (None, 19, 24)
    assert "19 more" in ledger.do(tau_overview).why_not


def test_contradiction_sends_cleared_claims_back(ledger):
    user = ledger.user("a")
    ledger.certify(user)
    versions.set_ceiling(ledger.db, 0.5, "boss", "")
    ledger.complete({"cleared": 0.01})
    ledger.policy(audit_share=1, least_audit_share=1)
    ledger.complete(missed := {f"m{i}": 0.05 for i in range(8)})
    for number, name in enumerate(missed):
        ledger.answer(user, name, "damaged")
        if number == 1:
            assert not versions.revoke_contradicted(ledger.db) and ledger.status("cleared") == CLEARED
    (certificate,) = versions.recalibrate(ledger.db, "schedule").certificates
    assert ledger.status("cleared") == ("in_review", "revoked")
    assert certificate.tau is None and certificate.damaged < 8, "audits from before the shift no longer count"


@pytest.fixture
def certified(ledger):
    """With a certificate at tau 0.6."""
    ledger.certify(ledger.user("a"))
    return ledger


def test_a_new_certificate_clears_the_claims_that_wait_for_one(ledger):
    ledger.complete({"waiting": 0.01})
    assert ledger.certify(ledger.user("a")).certificates[0].tau == 0.6
    assert ledger.status("waiting") == CLEARED


def test_only_scores_below_tau_are_cleared_and_decisions_name_its_version(certified):
    certified.complete({"below": 0.59, "at": 0.6})
    assert (certified.status("below"), certified.status("at")[0]) == (CLEARED, "in_review")
    assert certified.sql("SELECT tau, tau_version_id FROM decisions ORDER BY id DESC LIMIT 1") == [(0.6, 1)]


@pytest.mark.parametrize("looser", [0.61, float("nan")])
def test_tau_cannot_be_loosened_by_hand(certified, looser):
    with pytest.raises(BadInput, match="only be made stricter"):
        versions.set_ceiling(certified.db, looser, "boss", "")


def test_a_stricter_tau_outlasts_recalibration_until_it_is_rolled_back(certified):
    versions.set_ceiling(certified.db, 0.2, "boss", "caution")
    versions.recalibrate(certified.db, "schedule")
    certified.complete({"strict": 0.3})
    versions.roll_back(certified.db, "boss")
    certified.complete({"again": 0.3})
    assert (certified.status("strict")[0], certified.status("again")) == ("in_review", CLEARED)


def test_an_expired_certificate_clears_no_more_claims_and_raises_an_alert(certified, later):
    certified.complete({"early": 0.01})
    later(days=31)
    certified.complete({"late": 0.01})
    refresh_due(certified.db)
    assert (certified.status("early"), certified.status("late")[1]) == (CLEARED, "no_certificate")
    assert "expired" in str(certified.do(alerts.certificate_alerts, certified.do(active_rules)))


@pytest.mark.parametrize("rule", [{"most_damaged_among_cleared": 0.01}, {"groups": "crop_and_region"}])
def test_a_policy_that_asks_for_more_ends_the_certificate(certified, rule):
    certified.policy(**rule)
    assert not certified.do(active_rules).taus


def test_a_new_bundle_ends_the_certificate(certified):
    certified.do(give_role, ACTIVE, "another", "test", "")
    assert not certified.do(active_rules).taus


def test_a_regions_certificate_covers_no_other(certified):
    certified.policy(groups="crop_and_region")
    versions.recalibrate(certified.db, "test")
    certified.manifest("claim,region\nelsewhere,Coast\n")
    certified.complete({"elsewhere": 0.01, "here": 0.01})
    assert (certified.status("elsewhere")[1], certified.status("here")) == ("no_certificate", CLEARED)
