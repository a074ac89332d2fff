import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from schemas.errors import BadInput
from tests.support.ledger import STRANGE
from worker.calibration import alerts, versions
from worker.calibration.drift import drift_alerts
from worker.calibration.overview import tau_overview
from worker.claims.refresh import refresh_due
from worker.payments import batches
from worker.policy.bundle_roles import ACTIVE, give_role
from worker.policy.current import active_rules
from worker.policy.rules import DRIFT
from worker.review import assessing

CLEARED = ("no_damage_found", "cleared")


def test_too_few_audits_say_how_many_more_and_routed_reviews_are_no_evidence(ledger):
    user = ledger.user("a")
    ledger.complete({f"r{i}": 0.95 for i in range(30)})
    for i in range(30):
        ledger.answer(user, f"r{i}", "damaged")
    (certificate,) = ledger.certify(user, damaged=40).certificates
    assert (certificate.tau, certificate.more_damaged_needed, certificate.more_audits_needed) == (None, 19, 24)
    assert "19 more" in ledger.do(tau_overview)["why_not"]


def test_a_certificate_is_used_at_once_and_can_only_be_made_stricter(ledger, later):
    user = ledger.user("a")
    ledger.complete({"waiting": 0.01})
    version = ledger.certify(user)
    assert version.certificates[0].tau == 0.6 and ledger.status("waiting") == CLEARED
    ledger.complete({"below": 0.59, "at": 0.6})
    assert (ledger.status("below"), ledger.status("at")[0]) == (CLEARED, "in_review")
    assert ledger.sql("SELECT tau, tau_version_id FROM decisions ORDER BY id DESC LIMIT 1") == [(0.6, version.id)]

    for looser in (0.61, float("nan")):
        with pytest.raises(BadInput, match="only be made stricter"):
            versions.set_ceiling(ledger.db, looser, "boss", "")
    versions.set_ceiling(ledger.db, 0.2, "boss", "caution")
    versions.recalibrate(ledger.db, "schedule")
    ledger.complete({"strict": 0.3})
    versions.roll_back(ledger.db, "boss")
    ledger.complete({"again": 0.3})
    assert (ledger.status("strict")[0], ledger.status("again")) == ("in_review", CLEARED)

    ledger.policy(most_damaged_among_cleared=0.01)
    assert not ledger.do(active_rules).taus
    ledger.policy(most_damaged_among_cleared=1)
    ledger.do(assessing.appeal, user, ledger.claim("again").id, "Look again.")
    assert ledger.status("again") == ("in_review", "appeal")
    later(days=31)
    ledger.complete({"lapsed": 0.01})
    refresh_due(ledger.db)
    assert (ledger.status("lapsed")[1], ledger.status("below")) == ("no_certificate", CLEARED)
    assert "expired" in str(
        ledger.do(lambda connection: alerts.certificate_alerts(connection, active_rules(connection)))
    )


def test_a_new_bundle_or_grouping_ends_the_certificate(ledger):
    ledger.certify(ledger.user("a"))
    ledger.policy(groups="crop_and_region")
    assert not ledger.do(active_rules).taus
    versions.recalibrate(ledger.db, "test")
    ledger.manifest("claim,region\nelsewhere,Coast\n")
    ledger.complete({"elsewhere": 0.01, "here": 0.01})
    assert (ledger.status("elsewhere")[1], ledger.status("here")) == ("no_certificate", CLEARED)
    ledger.do(give_role, ACTIVE, "another", "test", "")
    assert not ledger.do(active_rules).taus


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


def test_the_fast_track_is_off_until_asked_for_and_pays_only_covered_perils(ledger):
    ledger.policy(fast_track_precision=0.9)
    ledger.certify(ledger.user("a"))
    ledger.complete({"early": 0.999})
    assert ledger.status("early")[0] == "in_review"
    ledger.policy(fast_track=True)
    ledger.complete({"dry": 0.999, "doubtful": 0.61})
    ledger.complete({"weedy": 0.999}, cause="weeds")
    assert [ledger.status(name)[1] for name in ("dry", "doubtful", "weedy")] == ["fast_track", "damage", "damage"]
    ledger.manifest("claim,photo,complete\n" + "".join(f"stray,stray/{i}.jpg,yes\n" for i in range(5)))
    ledger.add({f"stray/{i}.jpg": STRANGE if i else 0.999 for i in range(5)})
    assert ledger.status("stray") == ("in_review", "damage"), "one photo in five does not speak for a claim"
    assert ledger.claim("dry").id in [claim.id for claim in ledger.do(batches.due)]
    ledger.policy(uncovered_perils="weeds,pest")
    assert not ledger.do(active_rules).fast_tracks


def test_drift_raises_the_audit_share_and_is_sent_once(ledger, later):
    ledger.certify(ledger.user("a"))
    later(days=8)
    ledger.add({f"new{i}/1.jpg": STRANGE for i in range(120)})
    ledger.policy(audit_share=0.25)
    assert ledger.do(active_rules).audit_share < 0.25
    ledger.do(
        lambda connection: alerts.sync_alerts(connection, DRIFT, drift_alerts(connection, active_rules(connection)))
    )
    assert ledger.do(active_rules).audit_share == 0.25

    heard = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        settings = type(ledger.settings)(alert_webhook_url=f"http://127.0.0.1:{server.server_port}")
        for _ in range(2):
            alerts.send_alerts(ledger.db, settings)
        server.shutdown()
    assert len(heard) == 1 and "unrecognised share went from 0% to 100%" in heard[0]

    ledger.policy(weekly_hours=1)
    assert ledger.do(lambda connection: alerts.backlog_alerts(connection, active_rules(connection)))
