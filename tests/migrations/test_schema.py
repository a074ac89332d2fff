from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import migrations
from schemas.errors import BadInput
from schemas.tables import metadata
from worker.db.database import open_database


@pytest.mark.slow
def test_racing_migrations_give_the_declared_schema(any_database):
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(any_database.run, "migrate")
        with any_database.db.read() as connection:
            context = MigrationContext.configure(connection)
            assert compare_metadata(context, metadata) == []
            assert context.get_current_revision() == migrations.HEAD
        assert "up to date" in other.result()


def test_a_newer_schema_is_refused(any_database):
    with any_database.db.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(BadInput, match="Upgrade cropclaim"):
        open_database(any_database.settings)


def test_the_database_refuses_to_change_history(ledger):
    ledger.add({"c/1.jpg": 0.9})
    ledger.answer(ledger.user("a"), "c", "damaged")
    for statement in (
        "UPDATE decisions SET outcome = 'healthy'",
        "DELETE FROM assessments",
        "DELETE FROM claim_events",
        "DELETE FROM activity",
    ):
        with pytest.raises(sa.exc.IntegrityError, match="append-only"), ledger.db.write() as connection:
            connection.execute(sa.text(statement))
