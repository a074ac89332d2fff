"""Reads a CSV or XLSX file as people save it: any common separator, a title above the header, empty rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath

from more_itertools import map_reduce

from schemas import limits
from schemas.errors import Ambiguous, BadInput, NotFound
from schemas.labels import normalise
from worker.spreadsheets.cells import NumberedRows, Reading, is_missing, is_missing_text
from worker.spreadsheets.faults import Faults
from worker.spreadsheets.text_files import text_readings, too_many_rows
from worker.spreadsheets.workbooks import sheet_readings

IN_BRACKETS = r"\s*[(\[][^(\[]*[)\]]$"
AFTER_HEADER = {
    "sum_insured": re.compile(rf"{IN_BRACKETS}|([ ,_]+in)?[ ,_]+([a-z]{{3}}|kshs\.?)$", re.IGNORECASE),
    "loss_reported": re.compile(IN_BRACKETS),
    "payee": re.compile(IN_BRACKETS),
}
HEADER_WITHIN_ROWS = 50
TICKS = ("0", "1", "true", "false")
# The row under a header that gives each column's tag in the Humanitarian Exchange Language, such as #date+start.
HXL_TAG = re.compile(r"#[a-z]\w*( ?\+[a-z]\w*)*")
# Survey tools put a question's groups or its number before its name: plot-crop, plot/crop, form.crop, 3_Crop.
BEFORE_NAME = re.compile(r".*\w(?:[/:.-]|__)(?=\w)|^\d+[\d.]*[_.) ]+(?=[^\W\d])")
# Field name to the headers that mean it, best first, in folded spelling.
Aliases = Mapping[str, Sequence[str]]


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
    # The sheet's, or the file's name without its folder and suffix.
    title: str = ""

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
    title = PurePath(name).stem
    readings = (
        list(sheet_readings(name, data).items()) if is_workbook else [(title, one) for one in text_readings(name, data)]
    )
    found = [(*_header(reading, aliases), title, reading) for title, reading in readings]
    found = sorted((one for one in found if one[0][0]), key=lambda one: one[0], reverse=True)
    if not found:
        raise _no_header(name, [reading for _, reading in readings], aliases)
    return [
        _table(name, title, reading(), line, aliases) for _, line, title, reading in found[: None if is_workbook else 1]
    ]


def _no_header(name: str, readings: Sequence[Reading], aliases: Aliases) -> BadInput:
    expected = ", ".join(names[0] for names in islice(aliases.values(), 4))
    message = f"{name} has no header row that we know. Expected columns such as: {expected}."
    first_rows = (cells for reading in readings for _, cells in _until_broken(islice(reading(), 10)))
    widest = max((list(filter(None, cells)) for cells in first_rows), key=len, default=[])
    return Ambiguous(message, name, headers=widest[: limits.TABLE_COLUMNS]) if widest else BadInput(message)


def _header(reading: Reading, aliases: Aliases) -> tuple[tuple[int, int], int]:
    """Finds the row that names the most known columns. Returns how well it fits, and its line."""
    best = ((0, 0), 0)
    for line, cells in _until_broken(islice(reading(), HEADER_WITHIN_ROWS)):
        known = len(match_columns(cells[: limits.TABLE_COLUMNS], aliases))
        if known > best[0][0]:
            best = ((known, len(cells)), line)
    return best


def match_columns(headers: Sequence[str], aliases: Aliases) -> dict[str, str]:
    whole = {normalise(header): header for header in reversed(headers)}
    last = {normalise(BEFORE_NAME.sub("", header[:300])): header for header in reversed(headers)}
    columns: dict[str, str] = {}
    for field, names in aliases.items():
        found = [spellings.get(name) for name in names for spellings in (whole, last)]
        # People add a unit or a hint: "Sum insured (KES)", "sum_insured_kes", "Loss reported (yes/no)".
        if suffix := AFTER_HEADER.get(field):
            found += [header for header in headers if normalise(suffix.sub("", header[:200])) in names]
        if header := next((h for h in found if h and h not in columns.values()), None):
            columns[field] = header
    return columns


def _table(name: str, title: str, rows: NumberedRows, header_line: int, aliases: Aliases) -> Table:
    first = next(cells for line, cells in rows if line == header_line)
    if len(first) > limits.TABLE_COLUMNS:
        raise BadInput(f"{name} has more than {limits.TABLE_COLUMNS:,} columns.")
    headers = [h if h and h not in first[:i] else f"{h or 'column'} {i + 1}" for i, h in enumerate(first)]
    table, faults = Table(name, headers, {}, [], title), Faults()
    for line, cells in rows:
        row = Row(line, {header: cell for header, cell in zip(headers, cells, strict=False) if cell})
        if any(cells[len(headers) :]):
            faults.add(
                table.error(row, "there are more cells than headers. Put quotes around any that hold a separator.")
            )
        is_tags = not table.rows and all(map(HXL_TAG.fullmatch, row.cells.values()))
        if row.cells and cells != first and not is_tags:
            table.rows.append(row)
        if len(table.rows) > limits.TABLE_ROWS:
            raise too_many_rows(name)
    choices = _choice_columns(table)
    table.columns.update(match_columns([header for header in first if header not in choices], aliases))
    _join_namesakes(table, first, faults)
    # The lower row of a header that is merged over two.
    if table.rows and table.columns and all(table.rows[0].cells.get(h) == h for h in table.columns.values()):
        del table.rows[0]
    faults.raise_any()
    return table


def _choice_columns(table: Table) -> set[str]:
    """The columns that say whether one option of a question was ticked. "loss/complete" is no `complete` of ours."""
    options = map_reduce(
        (header for header in table.headers if "/" in header), lambda header: header.rpartition("/")[0]
    )
    return {
        header
        for question, own in options.items()
        if (question in table.headers or len(own) > 1)
        and all(row.cells.get(one, "0").casefold() in TICKS for one in own for row in table.rows)
        for header in own
    }


def _join_namesakes(table: Table, written: Sequence[str], faults: Faults) -> None:
    """Where a form asks one question in several branches, gives each row the answer that it has."""
    for field, header in table.columns.items():
        namesakes = [
            h
            for h, as_written in zip(table.headers, written, strict=True)
            if normalise(as_written) == normalise(header)
        ]
        # Each of a manifest's columns of photos is read by itself.
        for row in table.rows if len(namesakes) > 1 and field != "photo" else ():
            answers = {cell for one in namesakes if not is_missing_text(cell := row.cells.get(one, ""))}
            if len(answers) > 1:
                faults.add(table.error(row, f"two columns named {header} differ. Remove or rename one."))
                break
            if answers:
                row.cells[header] = answers.pop()


def _until_broken(rows: Iterable[tuple[int, list[str]]]) -> NumberedRows:
    """The rows before the first broken one. Under the wrong separator a good file can have broken quoting."""
    try:
        yield from rows
    except BadInput:
        return
