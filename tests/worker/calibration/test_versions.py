import pytest

from schemas.errors import BadInput
from worker.calibration import alerts, versions
from worker.calibration.audits import load_audits
from worker.calibration.overview import tau_overview
from worker.claims.refresh import refresh_due
from worker.policy.bundle_roles import ACTIVE, give_role
from worker.policy.current import active_rules
from worker.review.assessing import heed_miss
from worker.review.undoing import undo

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
    versions.set_ceiling(ledger.db, 0.3, "boss", "")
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
    """With a certificate at tau 0.4."""
    ledger.certify(ledger.user("a"))
    return ledger


def test_a_new_certificate_clears_the_claims_that_wait_for_one(ledger):
    ledger.complete({"waiting": 0.01})
    assert ledger.certify(ledger.user("a")).certificates[0].tau == 0.4
    assert ledger.status("waiting") == CLEARED


def test_only_scores_below_tau_are_cleared_and_decisions_name_its_version(certified):
    certified.complete({"below": 0.39, "at": 0.4})
    assert (certified.status("below"), certified.status("at")[0]) == (CLEARED, "in_review")
    assert certified.sql("SELECT tau, tau_version_id FROM decisions ORDER BY id DESC LIMIT 1") == [(0.4, 1)]


@pytest.mark.parametrize("looser", [0.41, float("nan")])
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


def audits(ledger, scores):
    ledger.policy(audit_share=1, least_audit_share=1)
    ledger.complete(scores)
    ledger.policy(audit_share=1e-9, least_audit_share=1e-9)
    return [
        name
        for (name,) in ledger.sql(
            "SELECT name FROM claims c JOIN review_queue q ON q.claim_id = c.id WHERE q.task = 'audit' ORDER BY rank"
        )
    ]


def test_one_open_audit_hides_no_later_answer(ledger):
    user = ledger.user("a")
    _, *later = audits(ledger, {f"d{i}": 0.9 for i in range(80)} | {f"h{i}": 0.01 for i in range(15)})
    for name in later:
        ledger.answer(user, name, "damaged" if name.startswith("d") else "healthy")
    (certificate,) = versions.recalibrate(ledger.db, "test").certificates
    assert (certificate.audits, certificate.unfinished) == (95, 1)


@pytest.mark.parametrize("change", [{}, {"groups": "crop_and_region"}])
def test_answered_misses_behind_open_audits_revoke_at_once(certified, change):
    certified.manifest("claim,region\ncleared,North\n" + "".join(f"m{i},North\n" for i in range(20)))
    certified.complete({"cleared": 0.01})
    user, missed = certified.user("b"), audits(certified, {f"m{i}": 0.05 for i in range(20)})[7:]
    certified.policy(**change)
    for name in missed:
        heed_miss(certified.db, certified.answer(user, name, "damaged"))
    assert certified.status("cleared") == ("in_review", "revoked")
    assert not any(certificate.tau for certificate in versions.recalibrate(certified.db, "test").certificates)


def loaded(ledger):
    return ledger.do(lambda connection: load_audits(connection, rules := active_rules(connection), rules.bundle))


def test_undoing_a_blind_answer_removes_no_miss(ledger):
    user = ledger.user("a")
    audits(ledger, {"missed": 0.01})
    ledger.do(undo, user, ledger.answer(user, "missed", "damaged").id)
    ledger.answer(user, "missed", "healthy")
    assert [audit.damaged for audit in loaded(ledger)] == [True]


def test_an_audit_is_scored_on_the_photos_that_its_answer_covers(ledger):
    audits(ledger, {"c": 0.01})
    ledger.add({"c/later.jpg": 0.3})
    ledger.answer(ledger.user("a"), "c", "damaged")
    ledger.add({"c/last.jpg": 0.45})
    assert [audit.score for audit in loaded(ledger)] == [0.3]


def test_a_new_audit_share_applies_at_once(certified):
    certified.policy(audit_share=0.5)
    assert certified.do(active_rules).audit_share == 0.5
    certified.policy(least_audit_share=0.4)
    certified.policy(audit_share=0.01)
    assert certified.do(active_rules).audit_share == 0.01


def test_by_default_few_cleared_claims_may_be_damaged(ledger):
    (certificate,) = ledger.certify(ledger.user("a"), healthy=5).certificates
    assert certificate.why_not == "More than 10% of the claims it cleared would be damaged."
