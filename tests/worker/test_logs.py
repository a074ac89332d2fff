import json
import subprocess
import sys

SCRIPT = """
import logging
from worker.logs import configure_logs
configure_logs("json", service=True)
try:
    1 / 0
except ZeroDivisionError:
    logging.getLogger("worker.x").exception("Photo %d failed", 7, extra={"photo_id": 7})
"""


def test_a_json_line_holds_the_message_its_ids_and_its_error():
    line = json.loads(subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True).stderr)
    assert "ZeroDivisionError" in line.pop("error") and line.pop("at").endswith("+00:00")
    assert line == {"level": "error", "logger": "worker.x", "message": "Photo 7 failed", "photo_id": 7}
