import pytest
import sqlalchemy as sa

from schemas.errors import Unavailable
from worker.db.database import lock


def test_a_writer_that_falls_silent_loses_its_locks(product, postgres):
    db = product.configure(database_url=postgres.new_database(), lease_seconds=2).db
    with pytest.raises(Unavailable), db.write() as silent:
        lock(silent, "intake")
        with db.write() as other:
            lock(other, "intake")
        silent.execute(sa.select(1))
