"""Reads the rows of a CSV file, with each separator that it may have."""

import csv
import io
from functools import partial

from bs4.dammit import UnicodeDammit

from schemas import limits
from schemas.errors import BadInput, TooLarge
from worker.spreadsheets.cells import NumberedRows, Reading, clean

SEPARATORS = ",;\t|"
# These drop the byte order mark, which would keep a quoted first header from being unquoted.
WITH_MARK = {"utf-8": "utf-8-sig", "utf-16le": "utf-16", "utf-16be": "utf-16"}


def text_readings(name: str, data: bytes) -> list[Reading]:
    encoding = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).original_encoding or "utf-8"
    if not encoding.startswith("utf-"):
        _refuse_stray_bytes(name, data, encoding)
    if max(data.count(b"\n"), data.count(b"\r")) > limits.TABLE_ROWS:
        _refuse_too_many_rows(name, data, encoding)
    return [partial(_rows, name, data, encoding, separator) for separator in SEPARATORS]


def too_many_rows(name: str) -> TooLarge:
    return TooLarge(f"{name} has more than {limits.TABLE_ROWS:,} rows. Split it.")


def _refuse_stray_bytes(name: str, data: bytes, encoding: str) -> None:
    """Refuses a file that is UTF-8 but for some bytes. Read as Windows-1252, all its other accents would be garbled."""
    if encoding in ("cp1252", "windows-1252") and data.decode("utf-8", "ignore").isascii():
        return
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = len((data[: error.start] + b".").splitlines())
        raise BadInput(f"{name}, line {line}: a character is damaged. Type it again, and save as CSV UTF-8.") from None


def _refuse_too_many_rows(name: str, data: bytes, encoding: str) -> None:
    """Counts the rows without keeping any. Empty ones, and line breaks within a cell, do not count."""
    quotes = rows = 0
    for line in _lines(data, encoding):
        quotes += line.count('"')
        rows += not quotes % 2 and bool(line.strip(f'{SEPARATORS}" \r\n'))
        if rows > limits.TABLE_ROWS + 1:
            raise too_many_rows(name)


def _lines(data: bytes, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), WITH_MARK.get(encoding, encoding), "replace", newline="")


def _rows(name: str, data: bytes, encoding: str, separator: str) -> NumberedRows:
    reader, line = csv.reader(_lines(data, encoding), delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for cells in reader:
            yield line, [clean(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error:
        raise BadInput(f"{name}, line {line}: a quote is misplaced or never closed.") from None
