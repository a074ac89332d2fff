"""Numbered pages of a list that people can sort."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import sqlalchemy as sa

from worker.db.database import Query

Sorts = Mapping[str, sa.ColumnElement[Any]]


class Paging(NamedTuple):
    page: int = 1
    # The name of a column, with a minus before it for the reverse order. An unknown one gives the usual order.
    sort: str = ""
    size: int = 50

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.size

    def order(self, sorts: Sorts) -> list[sa.ColumnElement[Any]]:
        column = sorts.get(self.sort.removeprefix("-"))
        if column is None:
            return []
        return [(column.desc() if self.sort.startswith("-") else column.asc()).nulls_last()]

    def of(self, query: Query, sorts: Sorts, *usual_order: sa.ColumnElement[Any]) -> Query:
        return query.order_by(*self.order(sorts), *usual_order).offset(self.offset).limit(self.size)
