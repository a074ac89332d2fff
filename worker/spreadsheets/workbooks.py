"""Reads the rows of each sheet of an XLSX workbook."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time
from functools import partial
from typing import IO, Any
from xml.etree import ElementTree

from more_itertools import map_reduce

from schemas import limits
from schemas.errors import BadInput, TooLarge
from worker.spreadsheets.cells import NumberedRows, Reading, clean
from worker.spreadsheets.text_files import too_many_rows

STYLES = "xl/styles.xml"
ROW_END, VALUE_END = re.compile(rb"</(?:\w+:)?row>"), re.compile(rb"</(?:\w+:)?(?:v|is)>")
MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})["']""")
# The column, first row and last row of cells that are merged downwards. Columns count from 0.
Merge = tuple[int, int, int]

warnings.filterwarnings("ignore", module="openpyxl")


def sheet_readings(name: str, data: bytes) -> dict[str, Reading]:
    """A reading for each sheet, by its title."""
    import openpyxl

    with _unless_damaged(name):
        package = zipfile.ZipFile(io.BytesIO(data))
        if sum(member.file_size for member in package.infolist()) > 4 * limits.TABLE_BYTES:
            raise TooLarge(f"{name} unpacks to more than {4 * limits.TABLE_BYTES // limits.MB} MB. Split it.")
        sheets = (path for path in package.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", path))
        merges = {path: _merges(name, package.open(path)) for path in sheets}
        workbook = openpyxl.load_workbook(_with_plain_styles(data), read_only=True, data_only=True, keep_links=False)
    return {
        sheet.title: partial(_rows, name, sheet, merges.get(sheet._worksheet_path, [])) for sheet in workbook.worksheets
    }


@contextmanager
def _unless_damaged(name: str) -> Iterator[None]:
    try:
        yield
    except BadInput:
        raise
    except Exception:  # zipfile, the XML parser and openpyxl report a broken file with many exception types.
        raise BadInput(f"{name} is not an XLSX workbook that can be opened. Save it again as XLSX or CSV.") from None


def _merges(name: str, sheet: IO[bytes]) -> list[Merge]:
    """Scans a sheet for merged cells, which openpyxl does not stream. On the way it refuses too many rows."""
    from openpyxl.utils import column_index_from_string

    rows, rest = 0, bytearray()
    for chunk in iter(partial(sheet.read, limits.MB), b""):
        searched = max(0, len(rest) - 20)
        rest += chunk
        if ROW_END.search(rest, searched):
            *whole, rest = map(bytearray, ROW_END.split(rest))
            rows += sum(map(bool, map(VALUE_END.search, whole)))
        if rows > limits.TABLE_ROWS + 1:
            raise too_many_rows(name)
    found = ((column.decode(), int(first), int(last)) for column, first, last in MERGED.findall(bytes(rest)))
    return [(column_index_from_string(column) - 1, first, last) for column, first, last in found if last > first]


def _with_plain_styles(data: bytes) -> IO[bytes]:
    """The workbook with only its number formats for styles. openpyxl refuses fills and fonts that Excel accepts."""
    file = io.BytesIO(data)
    with zipfile.ZipFile(file, "a") as package:
        if STYLES in package.namelist():
            styles = ElementTree.fromstring(package.read(STYLES))
            styles[:] = [*styles.iterfind("{*}numFmts"), *styles.iterfind("{*}cellXfs")]
            for style in styles.iterfind("{*}cellXfs/*"):
                number_format = style.get("numFmtId", "0")
                style.clear()
                style.set("numFmtId", number_format)
            # Of two members with one name, readers take the later.
            with warnings.catch_warnings(action="ignore"):
                package.writestr(STYLES, ElementTree.tostring(styles))
    return file


def _rows(name: str, sheet: Any, merges: list[Merge]) -> NumberedRows:
    """The rows, with the text of a merged cell on each row that it spans."""
    starting_at = map_reduce(merges, lambda merge: merge[1])
    spanning: dict[int, tuple[str, int]] = {}
    sheet.reset_dimensions()  # Some exporters declare a sheet one cell large.
    with _unless_damaged(name):
        for line, cells in enumerate(sheet.iter_rows(), 1):
            texts = [_cell_text(cell) for cell in cells]
            spanning = {column: (text, last) for column, (text, last) in spanning.items() if line <= last}
            for column, (text, _) in spanning.items() if any(texts) else ():
                texts += [""] * (column + 1 - len(texts))
                texts[column] = text
            for column, _, last in starting_at.get(line, ()):
                spanning[column] = (texts[column] if column < len(texts) else "", last)
            yield line, texts


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, time) and value == time():
        return ""  # An empty date, where a formula fetched it.
    if isinstance(value, date | time):
        return (value.date() if isinstance(value, datetime) and value.time() == time() else value).isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool):
        if "%" in cell.number_format:
            return f"{value * 100:.12g}%"
        if value == int(value):
            # An id typed as 00123 is stored as 123 with the format 00000.
            return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return clean(str(value))
