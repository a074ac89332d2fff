"""Reads the results of queries as typed rows."""

from collections.abc import Iterable
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa
from pydantic import TypeAdapter
from sqlalchemy import Connection

from worker.db.database import Query, execute_for

R = TypeVar("R", bound=NamedTuple)


def select_row(kind: type[NamedTuple], *tables: sa.FromClause, **expressions: sa.ColumnElement[Any]) -> Query:
    """Selects the fields of a row type: each from its expression, or else from the first table that has it."""
    columns = {column.name: column for table in reversed(tables) for column in table.c}
    return sa.select(
        *(expressions[name].label(name) if name in expressions else columns[name] for name in kind._fields)
    )


def fetch_all(connection: Connection, kind: type[R], query: sa.Executable) -> list[R]:
    """Runs a query that has a column for each field of `kind`, and checks each value against its field's type."""
    return _typed(kind, connection.execute(query))


def fetch_for(
    connection: Connection, kind: type[R], query: Query, column: sa.ColumnElement[Any], values: Iterable[Any]
) -> list[R]:
    """Like `fetch_all`, for a constant query where `column IN values`."""
    return _typed(kind, execute_for(connection, query, column, values))


def _typed(kind: type[R], result: sa.Result[*tuple[Any, ...]]) -> list[R]:
    names = list(result.keys())
    fields_of = itemgetter(*map(names.index, kind._fields))
    rows: list[R] = _validator(kind).validate_python(list(map(fields_of, result.all())))
    return rows


def fetch_first(connection: Connection, kind: type[R], query: sa.Executable) -> R | None:
    return next(iter(fetch_all(connection, kind, query)), None)


@cache
def _validator(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(list[kind])
