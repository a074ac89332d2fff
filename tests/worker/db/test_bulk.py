import math
from datetime import UTC, date, datetime

import sqlalchemy as sa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from schemas.tables.base import Key, Moment
from worker.db.bulk import insert_each, update_each

VALUES = {
    "text": (Key, st.text(st.characters(min_codepoint=1, codec="utf-8"))),
    "number": (sa.Float, st.floats(allow_nan=False)),
    "data": (sa.LargeBinary, st.binary()),
    "moment": (Moment, st.datetimes(datetime(2000, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC))),
    "day": (sa.Date, st.dates(date(2000, 1, 1))),
    "nested": (sa.JSON(none_as_null=True), st.dictionaries(st.sampled_from(["a'", '"%s\\']), st.floats(0, 1))),
}
TABLE = sa.Table(
    "sample",
    sa.MetaData(),
    sa.Column("id", sa.Integer, primary_key=True),
    *(sa.Column(name, kind) for name, (kind, _) in VALUES.items()),
)
ROWS = st.lists(st.fixed_dictionaries({name: st.none() | made for name, (_, made) in VALUES.items()}), max_size=4)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ROWS)
def test_rows_come_back_as_they_were_written(any_database, values):
    def numbered(rows):
        return [row | {"id": i} for i, row in enumerate(rows)]

    with any_database.db.write() as connection:

        def stored():
            return [row._asdict() for row in connection.execute(TABLE.select().order_by(TABLE.c.id))]

        TABLE.create(connection)
        assert len(insert_each(connection, TABLE, numbered(values), returning=["id"])) == len(values)
        insert_each(connection, TABLE, numbered(values[::-1]), skip_known=True)
        assert stored() == numbered(values)
        update_each(connection, TABLE, numbered(values[::-1]))
        assert stored() == numbered(values[::-1])
        TABLE.drop(connection)


def test_a_score_that_is_not_a_number_does_not_stop_its_batch(ledger):
    ledger.add({"a/1.jpg": math.nan, "b/1.jpg": 0.9})
    assert ledger.sql("SELECT count(*) FROM decisions WHERE outcome != 'healthy'") == [(2,)]
