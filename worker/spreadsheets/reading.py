"""Reads a CSV or XLSX file as people save it: any common separator, a title above the header, empty rows."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

from schemas import limits
from schemas.errors import Ambiguous, BadInput, NotFound
from schemas.labels import normalise
from worker.spreadsheets.faults import Faults

SEPARATORS = ",;\t|"
IN_BRACKETS = r"\s*[(\[][^(\[]*[)\]]$"
AFTER_HEADER = {
    "sum_insured": re.compile(rf"{IN_BRACKETS}|([ ,_]+in)?[ ,_]+([a-z]{{3}}|kshs\.?)$", re.IGNORECASE),
    "loss_reported": re.compile(IN_BRACKETS),
    "payee": re.compile(IN_BRACKETS),
}
HEADER_WITHIN_ROWS = 50
# Field name to the headers that mean it, best first, in folded spelling.
Aliases = Mapping[str, Sequence[str]]
NumberedRows = Iterator[tuple[int, list[str]]]


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    name: str
    headers: list[str]
    columns: dict[str, str]
    rows: list[Row]

    def get(self, row: Row, field: str) -> str:
        return row.cells.get(self.columns.get(field, ""), "")

    def error(self, row: Row, message: str) -> BadInput:
        return BadInput(f"{self.name}, line {row.line}: {message}")

    def number(self, row: Row, field: str) -> float | None:
        """A cell's number.

        It may have a decimal comma: no field read this way is large enough for a thousands separator.
        """
        text = self.get(row, field)
        if is_missing(text):
            return None
        plain = text.replace(",", ".").replace("\N{MINUS SIGN}", "-").removesuffix("%").strip()
        if not re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?", plain):
            raise self.error(row, f"{self.columns[field]} is {text!r}, which is not a number.")
        return float(plain)


def is_missing(text: str) -> bool:
    return text.casefold() in {"", "na", "n/a", "#n/a", "nan", "null", "-"}


def read_table(path: Path, aliases: Aliases) -> Table:
    return parse_tables(path.name, read_bytes(path), aliases)[0]


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limits.TABLE_BYTES + 1)
    except (FileNotFoundError, IsADirectoryError):
        raise NotFound(f"There is no file {path}.") from None


def parse_tables(name: str, data: bytes, aliases: Aliases) -> list[Table]:
    """The table in a CSV file, or one for each sheet of a workbook that has a known header, the fullest first."""
    if len(data) > limits.TABLE_BYTES:
        raise BadInput(f"{name} is larger than {limits.TABLE_BYTES // limits.MB} MB. Split it.")
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise BadInput(f"{name} is an old or password-protected Excel file. Save it as XLSX or CSV.")
    is_workbook = data.startswith(b"PK\x03\x04")
    readings = _sheets(name, data) if is_workbook else _separations(name, data)
    found = [(*_header(reading, aliases), reading) for reading in readings]
    found = sorted((one for one in found if one[0][0]), key=lambda one: one[0], reverse=True)
    if not found:
        expected = ", ".join(names[0] for names in islice(aliases.values(), 4))
        message = f"{name} has no header row that we know. Expected columns such as: {expected}."
        first_rows = (cells for reading in readings for _, cells in _until_broken(islice(reading(), 10)))
        widest = max((list(filter(None, cells)) for cells in first_rows), key=len, default=[])
        raise (
            Ambiguous(message, name, headers=widest[: limits.TABLE_COLUMNS])
            if widest
            else BadInput(f"{name} is empty.")
        )
    return [_table(name, reading(), line, aliases) for _, line, reading in (found if is_workbook else found[:1])]


def _header(reading: Callable[[], NumberedRows], aliases: Aliases) -> tuple[tuple[int, int], int]:
    """Finds the row that names the most known columns. Returns how well it fits, and its line."""
    best = ((0, 0), 0)
    for line, cells in _until_broken(islice(reading(), HEADER_WITHIN_ROWS)):
        known = len(match_columns(cells[: limits.TABLE_COLUMNS], aliases))
        if known > best[0][0]:
            best = ((known, len(cells)), line)
    return best


def match_columns(headers: Sequence[str], aliases: Aliases) -> dict[str, str]:
    whole = {normalise(header): header for header in reversed(headers)}
    # Survey tools put the question's groups before its name: "plot-crop", "plot/crop".
    last = {normalise(re.split(r"(?<=\w)[/:-](?=\w)", header)[-1]): header for header in reversed(headers)}
    columns: dict[str, str] = {}
    for field, names in aliases.items():
        found = [spellings.get(name) for name in names for spellings in (whole, last)]
        # People add a unit or a hint: "Sum insured (KES)", "sum_insured_kes", "Loss reported (yes/no)".
        if suffix := AFTER_HEADER.get(field):
            found += [header for header in headers if normalise(suffix.sub("", header[:200])) in names]
        if header := next((h for h in found if h and h not in columns.values()), None):
            columns[field] = header
    return columns


def _table(name: str, rows: NumberedRows, header_line: int, aliases: Aliases) -> Table:
    first = next(cells for line, cells in rows if line == header_line)
    if len(first) > limits.TABLE_COLUMNS:
        raise BadInput(f"{name} has more than {limits.TABLE_COLUMNS:,} columns.")
    columns = match_columns(first, aliases)
    folded = [normalise(header) for header in first]
    for header in columns.values():
        if folded.count(normalise(header)) > 1:
            raise BadInput(f"{name} has two columns named {header}. Remove or rename one.")
    headers = [h if h and h not in first[:i] else f"{h or 'column'} {i + 1}" for i, h in enumerate(first)]
    table, faults = Table(name, headers, columns, []), Faults()
    for line, cells in rows:
        row = Row(line, {header: cell for header, cell in zip(headers, cells, strict=False) if cell})
        if any(cells[len(headers) :]):
            faults.add(
                table.error(row, "there are more cells than headers. Put quotes around any that hold a separator.")
            )
        if row.cells and cells != first:
            table.rows.append(row)
        if len(table.rows) > limits.TABLE_ROWS:
            raise BadInput(f"{name} has more than {limits.TABLE_ROWS:,} rows. Split it.")
    faults.raise_any()
    return table


def _until_broken(rows: Iterable[tuple[int, list[str]]]) -> NumberedRows:
    """The rows before the first broken one. Under the wrong separator a good file can have broken quoting."""
    try:
        yield from rows
    except BadInput:
        return


def _separations(name: str, data: bytes) -> list[Callable[[], NumberedRows]]:
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup or ""

    def reading(separator: str) -> Callable[[], NumberedRows]:
        def rows() -> NumberedRows:
            lines = io.StringIO(text, newline="")
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
            line = 1
            try:
                for cells in reader:
                    yield line, [_clean(cell) for cell in cells]
                    line = reader.line_num + 1
            except csv.Error as error:
                raise BadInput(f"{name}, line {line}: a quote is misplaced or never closed ({error}).") from None

        return rows

    return [reading(separator) for separator in SEPARATORS]


def _sheets(name: str, data: bytes) -> list[Callable[[], NumberedRows]]:
    import openpyxl

    broken = BadInput(f"{name} is not an XLSX workbook that can be opened. Save it again as XLSX or CSV.")
    try:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if unpacked > 4 * limits.TABLE_BYTES:
            raise BadInput(f"{name} unpacks to more than {4 * limits.TABLE_BYTES // limits.MB} MB. Split it.")
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError, OSError, ValueError, SyntaxError):
        raise broken from None

    def reading(sheet: Any) -> Callable[[], NumberedRows]:
        def rows() -> NumberedRows:
            sheet.reset_dimensions()  # Some exporters declare a sheet one cell large.
            try:
                for line, cells in enumerate(sheet.iter_rows(), 1):
                    yield line, [_cell_text(cell) for cell in cells]
            except (zipfile.BadZipFile, ValueError, SyntaxError):
                raise broken from None

        return rows

    return [reading(sheet) for sheet in workbook.worksheets]


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, date | time):
        return (value.date() if isinstance(value, datetime) and value.time() == time() else value).isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool):
        if "%" in cell.number_format:
            return f"{value * 100:.12g}%"
        if value == int(value):
            # An id typed as 00123 is stored as 123 with the format 00000.
            return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return _clean(str(value))


def _clean(cell: str) -> str:
    text = cell.replace("\0", "").strip().strip("\ufeff\u200b")
    # ="00123" is how exporters make Excel keep leading zeros.
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text
