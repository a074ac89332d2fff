"""Streams rows to CSV, JSON Lines or XLSX. Users' text never becomes a formula."""

import csv
import json
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any, TextIO

from schemas.errors import BadInput

SUFFIXES = (".csv", ".jsonl", ".xlsx")
SHEET_ROWS = 1_048_575
# Where the list separator is a semicolon, a spreadsheet starts a new cell after one, quotes or not.
FORMULA_START = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])")
# A payee's phone number must reach the bank as it was given.
PLAIN_NUMBER = re.compile(r"-\d+([.,]\d+)?|\+\d[\d ]{6,}")
# Without a byte order mark, Excel reads UTF-8 as the computer's own code page.
EXCEL_ENCODING = "utf-8-sig"
Rows = Iterable[Mapping[str, Any]]


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise BadInput(f"Cannot tell the format of {path.name}: the name must end in .csv, .jsonl or .xlsx.")
    if path.is_dir():
        raise BadInput(f"{path} is a folder.")
    path.parent.mkdir(parents=True, exist_ok=True)


def write_table(path: Path, columns: Sequence[str], rows: Rows, *, for_excel: bool = False) -> None:
    check_destination(path)
    with replacing(path) as draft:
        if path.suffix.lower() == ".xlsx":
            _write_xlsx(draft, columns, rows)
            return
        is_csv = path.suffix.lower() == ".csv"
        with draft.open("w", encoding=EXCEL_ENCODING if is_csv and for_excel else "utf-8", newline="") as file:
            (write_csv if is_csv else write_jsonl)(file, columns, rows)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the file's place only once it is whole."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        yield (draft := Path(folder, path.name))
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)


def write_csv(file: TextIO, columns: Sequence[str], rows: Rows) -> None:
    writer = csv.writer(file)
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(_plain(row.get(column))) for column in columns] for row in rows)


def write_jsonl(file: TextIO, columns: Sequence[str], rows: Rows) -> None:
    file.writelines(
        json.dumps({column: _plain(row.get(column)) for column in columns}, default=str) + "\n" for row in rows
    )


def _write_xlsx(path: Path, columns: Sequence[str], rows: Rows) -> None:
    import xlsxwriter

    with _as_os_error(), xlsxwriter.Workbook(path, {"constant_memory": True, "use_zip64": True}) as workbook:

        def put(sheet: Any, line: int, values: Iterable[Any]) -> None:
            for column, value in enumerate(values):
                if isinstance(value, str):
                    sheet.write_string(line, column, value)
                elif value is not None:
                    sheet.write(line, column, value)

        def new_sheet() -> Any:
            sheet = workbook.add_worksheet()
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, len(columns) - 1, 16)
            put(sheet, 0, columns)
            return sheet

        sheet = new_sheet()
        for number, row in enumerate(rows):
            if number and not number % SHEET_ROWS:
                sheet = new_sheet()
            put(sheet, number % SHEET_ROWS + 1, (_plain(row.get(column)) for column in columns))


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Undoes XlsxWriter's wrapping of errors such as a full disk."""
    from xlsxwriter.exceptions import FileCreateError

    try:
        yield
    except FileCreateError as error:
        raise error.args[0] from None


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else value


def _inert(value: Any) -> Any:
    return FORMULA_START.sub(r"\1'", value) if isinstance(value, str) and not PLAIN_NUMBER.fullmatch(value) else value
