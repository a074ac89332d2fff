import pytest
import sqlalchemy as sa

from schemas.errors import BadInput, Unavailable
from worker.db.database import lock, open_database


def test_a_writer_that_falls_silent_loses_its_locks(product, postgres):
    db = product.configure(database_url=postgres.new_database(), lease_seconds=2).db
    with pytest.raises(Unavailable), db.write() as silent:
        lock(silent, "intake")
        with db.write() as other:
            lock(other, "intake")
        silent.execute(sa.select(1))


def test_an_sqlite_without_returning_is_refused(product, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(BadInput, match=r"3\.35 or newer"):
        open_database(product.settings)
