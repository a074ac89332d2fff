"""What a cell's text means, whichever kind of file it came from."""

import re
from collections.abc import Callable, Iterator

NumberedRows = Iterator[tuple[int, list[str]]]
# Reads one sheet, or a text file with one separator, from its first row.
Reading = Callable[[], NumberedRows]

# What tools write for no answer: CommCare ---, Survey Solutions ##N/A##, Stata a point, and databases \N or NULL.
NO_TEXT = re.compile(r"|[-\N{EN DASH}\N{EM DASH}]{1,3}|\.|#*n/a#*|n\.a\.|nan|nat|<na>|null|#null!|\\n", re.IGNORECASE)
# These could be names, but no number, date or file. Survey Solutions writes -999999999, and Excel a day zero.
NO_VALUE = re.compile(
    r"na|none|-9{3,}([.,]0+)?|(0+[-/.]0+[-/.]0+|1900-01-00|0+/0?1/1900|1899-12-3[01]|0001-01-01)([ T].*)?", re.I
)


def is_missing_text(text: str) -> bool:
    return bool(NO_TEXT.fullmatch(text))


def is_missing(text: str) -> bool:
    """Whether a cell that should hold a number, a date or a file's name holds none."""
    return bool(NO_TEXT.fullmatch(text) or NO_VALUE.fullmatch(text))


def clean(cell: str) -> str:
    text = cell.replace("\0", "").strip().strip("\ufeff\u200b")
    # ="00123" is how exporters make Excel keep leading zeros.
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text
