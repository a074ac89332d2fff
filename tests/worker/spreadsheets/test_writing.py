import csv

import openpyxl
import pytest

from worker.spreadsheets.writing import write_table


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_written_text_is_never_a_formula(tmp_path, suffix):
    texts = ["=1+1", "+254", "-x", "@SUM(A1)", "\t=1", " =1", "a;=1", "{=1}"]
    write_table(path := tmp_path / f"out{suffix}", ["=header", "n"], [{"=header": text, "n": -1.5} for text in texts])
    if suffix == ".xlsx":
        rows = list(openpyxl.load_workbook(path).active.iter_rows())
        assert [(row[0].value, row[0].data_type) for row in rows] == [(text, "s") for text in ["=header", *texts]]
    else:
        cells = [
            part for row in csv.reader(path.read_text().splitlines()) for part in row[0].replace("\t", ";").split(";")
        ]
        assert not any(part.strip().startswith(tuple("=+-@")) for part in cells) and path.read_text().count(
            ",-1.5"
        ) == len(texts)
