import os
import struct
import threading
import time

from worker.scoring.pools.processes import Pool


def test_a_pool_can_be_killed_in_the_middle_of_an_answer():
    pool = Pool(1, os.getpid)
    assert pool.has_started()
    # The header of a long answer, as a helper leaves it that is killed while writing.
    os.write(pool._result_queue._writer.fileno(), struct.pack("!i", 10**6))
    time.sleep(0.2)
    killing = threading.Thread(target=pool.kill, daemon=True)
    killing.start()
    killing.join(20)
    assert not killing.is_alive()
