"""Moves an embedded ledger into Postgres."""

import sqlalchemy as sa

from schemas.errors import BadInput, NotFound
from schemas.settings import Settings
from schemas.tables import metadata
from schemas.tables.governance import bundles
from schemas.tables.ledger import photos, workers
from worker.db.database import SQLITE_FILE, Database, count, open_database
from worker.policy import registry
from worker.progress import track
from worker.scoring.queue.heartbeat import live_workers


def move_to_postgres(target: Database, settings: Settings) -> dict[str, int]:
    """Copies the embedded ledger into an empty Postgres, and counts each table's rows.

    All or nothing, in one transaction. The embedded files are left as they are.
    """
    if not settings.database_url:
        raise BadInput("Set CROPCLAIM_DATABASE_URL to the Postgres database to move into.")
    if not (settings.home / SQLITE_FILE).exists():
        raise NotFound(f"There is no embedded ledger in {settings.home}.")
    embedded, copied = open_database(settings.model_copy(update={"database_url": None})), {}
    # Opened for writing, which keeps every other writer out until the copy is done.
    with embedded.write() as old, target.write() as new:
        if live_workers(old, settings):
            raise BadInput("The embedded ledger is in use. Stop `cropclaim serve` and `score` first.")
        new.execute(sa.text(f"LOCK TABLE {', '.join(metadata.tables)}"))
        if used := [table.name for table in metadata.sorted_tables if count(new, sa.select(table).limit(1))]:
            raise BadInput(f"The Postgres database is not empty ({used[0]} has rows). Move before starting any server.")
        for table in track([table for table in metadata.sorted_tables if table is not workers], "Copying"):
            for rows in old.execute(sa.select(table).execution_options(yield_per=5000)).mappings().partitions():
                new.execute(table.insert(), [dict(row) for row in rows])
            copied[table.name] = count(new, sa.select(table))
            if "id" in table.c:
                sequence = sa.func.pg_get_serial_sequence(table.name, "id")
                new.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.id))))
        new.execute(photos.update().where(photos.c.leased_by.is_not(None)).values(leased_by=None))
        names = new.scalars(sa.select(bundles.c.name)).all()
    for name in names:
        registry.register(target, settings, registry.fetch(target, settings, name))
    return copied
