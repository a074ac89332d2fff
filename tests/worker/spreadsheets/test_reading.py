import csv
import io

from hypothesis import given
from hypothesis import strategies as st

from worker.spreadsheets.reading import parse_tables

cell = st.text(st.characters(categories=["L", "N", "P", "Zs"]) | st.sampled_from(',;"|\n'), max_size=12).map(
    lambda t: f"x{t}x"
)


@given(st.lists(st.tuples(cell, cell), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_any_written_table_reads_back(rows, separator):
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("a", "b"), *rows])
    (table,) = parse_tables("t.csv", text.getvalue().encode(), {"a": ["a"], "b": ["b"]})
    assert [(table.get(row, "a"), table.get(row, "b")) for row in table.rows] == rows
