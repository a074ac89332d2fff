import subprocess
import sys

import pytest

from schemas.tables.ledger import workers
from worker.scoring.queue.heartbeat import Heartbeat, free_dead_leases, pid_namespace


@pytest.mark.parametrize(
    ("namespace", "kept"), [(pid_namespace(), 0), ("another's", 1), (None, 1)], ids=["ours", "other", "unknown"]
)
def test_a_process_id_counts_only_in_its_own_container(ledger, namespace, kept):
    """All three workers have our hostname, and a process id that means nothing here."""
    ended = subprocess.Popen([sys.executable, "-c", ""])
    ended.wait()
    ledger.do((other := Heartbeat(ledger.db, "test", takes_messages=True)).beat)
    ledger.do(lambda connection: connection.execute(workers.update().values(pid=ended.pid, pid_namespace=namespace)))
    ledger.receive("c/1.jpg")
    ledger.lease(other.id)
    ledger.do(free_dead_leases, ledger.settings)
    assert ledger.sql("SELECT count(leased_by) FROM photos") == [(kept,)]
