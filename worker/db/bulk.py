"""Writes many rows at once. Postgres gets them as one JSON parameter, at a fraction of the driver's cost a row."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa
from more_itertools import chunked
from pydantic_core import to_json
from sqlalchemy import Connection

from worker.db.database import insert, is_postgres

# Every row of one call has the same keys.
Rows = Sequence[dict[str, Any]]
ROWS_A_STATEMENT = 5000


def insert_each(
    connection: Connection, table: sa.Table, rows: Rows, returning: Sequence[str] = (), skip_known: bool = False
) -> list[Any]:
    """Inserts rows, and gives the `returning` columns of the new ones, in any order."""
    made: list[Any] = []
    for some in chunked(rows, ROWS_A_STATEMENT):
        statement = insert(connection, table)
        if is_postgres(connection):
            sent = _sent(table, tuple(some[0]))
            statement = statement.from_select(list(some[0]), sa.select(sent))
        if skip_known:
            statement = statement.on_conflict_do_nothing()
        parameters = _as_json(some) if is_postgres(connection) else some
        if returning:
            made += connection.execute(statement.returning(*table.c[*returning]), parameters).all()
        else:
            connection.execute(statement, parameters)
    return made


def update_each(connection: Connection, table: sa.Table, rows: Rows, key: str = "id") -> None:
    """Gives each row, found by `key`, its own values. Of two with one key, the later counts."""
    for some in chunked({row[key]: row for row in rows}.values(), ROWS_A_STATEMENT):
        if is_postgres(connection):
            sent = _sent(table, tuple(some[0]))
            values = {column.name: column for column in sent.c if column.name != key}
            connection.execute(table.update().where(table.c[key] == sent.c[key]).values(values), _as_json(some))
        else:
            renamed = [{("found" if name == key else name): value for name, value in row.items()} for row in some]
            connection.execute(table.update().where(table.c[key] == sa.bindparam("found")), renamed)


def _as_json(rows: Rows) -> dict[str, str]:
    return {"rows": to_json(rows, bytes_mode="hex", inf_nan_mode="strings").decode()}


@cache
def _sent(table: sa.Table, names: tuple[str, ...]) -> sa.Subquery:
    binary = {name for name in names if isinstance(table.c[name].type, sa.LargeBinary)}
    columns = [sa.column(name, sa.Text() if name in binary else table.c[name].type) for name in names]
    parsed = sa.func.json_to_recordset(sa.cast(sa.bindparam("rows", type_=sa.Text), sa.JSON))
    sent = parsed.table_valued(*columns).render_derived(with_types=True)
    return sa.select(*(sa.func.decode(c, "hex").label(c.name) if c.name in binary else c for c in sent.c)).subquery()
