import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from schemas.settings import Settings
from worker.alerts import open_alerts, post_alerts, raise_alert, sync_alerts


def test_syncing_ends_only_the_alerts_of_its_kind(ledger):
    ledger.do(raise_alert, "job:purge", "Purging failed.")
    ledger.do(sync_alerts, "drift:", {"drift:maize": "Maize moved.", "drift:bean": "Beans moved."})
    ledger.do(sync_alerts, "drift:", {"drift:bean": "Beans moved more."})
    assert [alert.message for alert in ledger.do(open_alerts)] == ["Purging failed.", "Beans moved more."]


def test_an_alert_is_posted_once(ledger):
    heard = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(204)
            self.end_headers()

    ledger.do(raise_alert, "drift:maize", "Maize moved.")
    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        settings = Settings(alert_webhook_url=f"http://127.0.0.1:{server.server_port}")
        assert [post_alerts(ledger.db, settings) for _ in range(2)] == [1, 0]
        server.shutdown()
    assert heard == ["Maize moved."]
