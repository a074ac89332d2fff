"""Opens Postgres or SQLite, and hides the few places where they differ."""

import json
import logging
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import lru_cache
from typing import Any, TypeVar

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy import Connection, Engine
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError

import migrations
from schemas.errors import BadInput, Unavailable
from schemas.settings import Settings
from schemas.tables.base import Moment
from worker import clock

log = logging.getLogger(__name__)

T = TypeVar("T")
Query = sa.Select[*tuple[Any, ...]]

# Postgres's error codes.
DEADLOCK = "40P01"
# No right to a table, no such table, a read-only server. They say nothing about the rows being written.
REFUSALS = ("42501", "42P01", "25006")
# A value that is too large. The driver reports it as it reports an outage.
PAST_A_LIMIT = "54000"

# Shared by whoever locks claims, and exclusive to whoever changes the certificates or terms that settle them.
TAU_LOCK = "tau"
# Held by whoever enters files, or changes which claim a name or a photo belongs to.
INTAKE_LOCK = "intake"
SQLITE_FILE = "cropclaim.db"
# The first with RETURNING.
OLDEST_SQLITE = (3, 35)


class Deadlock(Unavailable):
    pass


class Database:
    def __init__(self, engine: Engine, patience_seconds: int) -> None:
        self.engine, self.patience_seconds = engine, patience_seconds

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._translated(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, rolled back unless the block ends well."""
        with self.read() as connection, connection.execution_options(writes=True).begin():
            if is_postgres(connection):
                # Or a machine that drops off the network here would keep its locks, and stall every other.
                connection.exec_driver_sql(
                    f"SET LOCAL idle_in_transaction_session_timeout = '{self.patience_seconds}s'"
                )
            yield connection

    def transact(self, work: Callable[[Connection], T]) -> T:
        """Like `write`, for work that locks many claims and may lose a deadlock to other such work."""
        for pause in (0.02, 0.1, 0.5, 2):
            try:
                with self.write() as connection:
                    return work(connection)
            except Deadlock:
                time.sleep(pause)
        with self.write() as connection:
            return work(connection)

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            if not _is_outage(error):
                raise
            url, cause = self.engine.url, str(error.orig).strip().partition("\n")[0]
            where = f"{url.host}:{url.port or 5432}/{url.database}" if url.host else url.database
            kind = Deadlock if getattr(error.orig, "pgcode", None) == DEADLOCK else Unavailable
            raise kind(f"Cannot use the database at {where}: {cause}") from error


def _is_outage(error: DBAPIError) -> bool:
    """Whether the database itself failed or refused us, whatever the statement held."""
    code = getattr(error.orig, "pgcode", None)
    if code in REFUSALS or getattr(error.orig, "sqlite_errorname", "") in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
        return True
    return code != PAST_A_LIMIT and (
        isinstance(error, OperationalError | InterfaceError) or error.connection_invalidated
    )


def open_database(settings: Settings) -> Database:
    """Connects, and brings the schema up to date."""
    engine = _postgres(settings.database_url.get_secret_value()) if settings.database_url else _sqlite(settings)
    db = Database(engine, settings.lease_seconds)
    with db.read() as connection:
        current = _revision(connection)
    if current != migrations.HEAD:
        with db.write() as connection:
            lock(connection, "migrations")
            migrations.upgrade(connection, _revision(connection))
    return db


def wipe_deleted_rows(db: Database) -> None:
    """Rewrites SQLite's file and empties its log, which both keep what was deleted. Postgres vacuums by itself."""
    with db.read() as connection:
        if is_postgres(connection):
            return
        # Past SQLAlchemy, which would begin a transaction.
        with closing(connection.connection.cursor()) as cursor:
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if cursor.fetchall()[0][0]:
                log.warning(
                    "Another program is reading the database, so %s-wal may hold erased data until it ends.",
                    SQLITE_FILE,
                )


def is_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def insert(connection: Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that offers ON CONFLICT."""
    return postgresql.insert(table) if is_postgres(connection) else sqlite.insert(table)


def count(connection: Connection, query: Query) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(query.order_by(None).subquery())).scalar_one()


def count_by(connection: Connection, query: Query) -> dict[Any, int]:
    """How often each value of the query's one column occurs, commonest first."""
    (value,) = query.subquery().c
    counted = sa.select(value, sa.func.count()).group_by(value).order_by(sa.func.count().desc(), value)
    return {row[0]: row[1] for row in connection.execute(counted)}


def distinct_values(connection: Connection, column: sa.ColumnElement[str], most: int = 500) -> list[str]:
    """The texts in an indexed column. Steps from one to the next, so that a long table costs no more than a short."""
    steps = sa.select(sa.func.min(column).label("value")).where(column > "").cte(recursive=True)
    following = sa.select(sa.func.min(column)).where(column > steps.c.value).scalar_subquery()
    steps = steps.union_all(sa.select(following).where(steps.c.value.is_not(None)))
    return list(connection.scalars(sa.select(steps).where(steps.c.value.is_not(None)).limit(most)))


def in_values(connection: Connection, column: sa.ColumnElement[Any], values: Iterable[Any]) -> sa.ColumnElement[bool]:
    """`column IN values`, with the values as one parameter: any number fit, and the statement is compiled once."""
    on_postgres = is_postgres(connection)
    return _in_parameter(column, on_postgres, None, _as_parameter(values, on_postgres))


def execute_for(
    connection: Connection, query: Query, column: sa.ColumnElement[Any], values: Iterable[Any]
) -> sa.Result[*tuple[Any, ...]]:
    """Runs a constant query where `column IN values`. It is built only once: for one row, that is most of its cost."""
    on_postgres = is_postgres(connection)
    return connection.execute(_narrowed(query, column, on_postgres), {"values": _as_parameter(values, on_postgres)})


@lru_cache(maxsize=128)
def _narrowed(query: Query, column: sa.ColumnElement[Any], on_postgres: bool) -> Query:
    return query.where(_in_parameter(column, on_postgres, "values", None))


def _in_parameter(
    column: sa.ColumnElement[Any], on_postgres: bool, name: str | None, value: object
) -> sa.ColumnElement[bool]:
    if on_postgres:
        element = sa.Text() if column.type.python_type is str else sa.BigInteger()
        return column == sa.any_(sa.bindparam(name, value, postgresql.ARRAY(element)))
    return column.in_(sa.select(sa.column("value")).select_from(sa.func.json_each(sa.bindparam(name, value, sa.Text))))


def _as_parameter(values: Iterable[Any], on_postgres: bool) -> object:
    return list(values) if on_postgres else json.dumps(list(values))


def lock(connection: Connection, name: str, shared: bool = False) -> None:
    """Holds a named lock until the transaction ends. SQLite has one writer at a time anyway."""
    if is_postgres(connection):
        take = sa.func.pg_advisory_xact_lock_shared if shared else sa.func.pg_advisory_xact_lock
        connection.execute(sa.select(take(zlib.crc32(name.encode()))))


def shared_now(connection: Connection) -> datetime:
    """The database's clock: leases must not depend on machines agreeing about the time."""
    if is_postgres(connection):
        return connection.execute(sa.select(sa.func.clock_timestamp(type_=Moment))).scalar_one()
    return clock.now()


def starts_with(column: sa.ColumnElement[str], prefix: str) -> sa.ColumnElement[bool]:
    """Whether a column starts with `prefix`.

    Written as a range, which an index serves and in which % and _ mean nothing.
    """
    return sa.and_(column >= prefix, column < prefix + "\U0010ffff")


def _revision(connection: Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.execute(sa.text("SELECT version_num FROM alembic_version")).scalar()


def _postgres(written: str) -> Engine:
    wrong = BadInput("CROPCLAIM_DATABASE_URL must look like postgresql://user:password@host:5432/database.")
    try:
        url = sa.make_url(written)
    except (ArgumentError, ValueError):
        raise wrong from None
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise wrong
    timeouts = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
    return sa.create_engine(
        url.set(drivername="postgresql+psycopg2"),
        connect_args={name: value for name, value in timeouts.items() if name not in url.query},
        pool_pre_ping=True,
        # A connection past these is closed after each use, and opening one costs more than a request.
        pool_size=15,
        max_overflow=30,
        pool_use_lifo=True,
        hide_parameters=True,
    )


def _sqlite(settings: Settings) -> Engine:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise BadInput(
            f"This Python has SQLite {sqlite3.sqlite_version}, and the embedded ledger needs 3.35 or newer. "
            "Use a newer Python or system, or set CROPCLAIM_DATABASE_URL to a Postgres database."
        )
    settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
    url = sa.URL.create("sqlite", database=str(settings.home / SQLITE_FILE))
    engine = sa.create_engine(url, connect_args={"timeout": 120}, max_overflow=40, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.isolation_level = None
        # Switching to WAL does not wait for other connections as other statements do.
        with FileLock(settings.home / f"{SQLITE_FILE}.lock"):
            connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA cache_size = -32000")

    @sa.event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A reader that later writes fails at once if another writer came between, so writers say so up front.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")

    return engine
