"""Reads a column of dates without guessing whether 03/04 is in March or April."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from typing import Literal

from schemas.errors import Ambiguous
from worker.spreadsheets.cells import is_missing
from worker.spreadsheets.faults import Faults
from worker.spreadsheets.reading import Table

DateOrder = Literal["dmy", "mdy"]
DAY_MONTH_YEAR = re.compile(r"(\d{1,2})([/.\- ]) ?(\d{1,2})\2 ?(\d{4}|\d{2})\.?(?:[ T,].*)?")
YEAR_FIRST = re.compile(r"(\d{4})([/.:\-]?)(\d{1,2})\2(\d{1,2})(?:[ T].*)?")
EXCEL_DAY_ZERO = date(1899, 12, 30)


def read_dates(
    table: Table,
    fields: list[str],
    order: DateOrder | None,
    faults: Faults,
    is_no_date: Callable[[str, str], bool] = lambda field, text: False,
) -> dict[str, date]:
    """The date that each distinct text in those columns means. `is_no_date` tells which texts to pass over."""
    cells = (
        (table.get(row, field), row, field)
        for row in reversed(table.rows)
        for field in fields
        if field in table.columns
    )
    first_seen = {text: (row, field) for text, row, field in cells if not is_no_date(field, text)}
    texts = sorted((text for text in first_seen if not is_missing(text)), key=lambda text: first_seen[text][0].line)
    orders: list[DateOrder] = [order] if order else ["dmy", "mdy"]
    for text in texts:
        if not (fitting := [one for one in orders if _parse(text, one)]):
            row, field = first_seen[text]
            what = (
                "in another order than the dates above" if _parse(text, "dmy") or _parse(text, "mdy") else "not a date"
            )
            faults.add(
                table.error(row, f"{table.columns[field]} is {text!r}, which is {what}. Write it as 2026-03-31.")
            )
        orders = fitting or orders
    for text in texts:
        if _parse(text, orders[0]) != _parse(text, orders[-1]):
            message = f"{text!r} could be day/month or month/day. Pass --date-order dmy or mdy, or write 2026-03-31."
            faults.add(Ambiguous(str(table.error(first_seen[text][0], message)), table.name, date=text))
            break
    return {text: parsed for text in texts if (parsed := _parse(text, orders[0]))}


def _parse(text: str, order: DateOrder) -> date | None:
    try:
        if re.fullmatch(r"[3-6]\d{4}([.,]\d+)?", text):
            return EXCEL_DAY_ZERO + timedelta(days=int(text[:5]))
        if found := DAY_MONTH_YEAR.fullmatch(text):
            day, month, year = int(found[1]), int(found[3]), int(found[4])
            # Nobody writes month.day.year with dots.
            if order == "mdy" and found[2] != ".":
                day, month = month, day
            return date(year + 2000 * (year < 100), month, day)
        if (found := YEAR_FIRST.fullmatch(text)) and (found[2] or len(found[3] + found[4]) == 4):
            return date(int(found[1]), int(found[3]), int(found[4]))
        return _with_month_name(text) if re.search(r"[A-Za-z]{3}", text) else None
    except (ValueError, OverflowError):
        return None


def _with_month_name(text: str) -> date | None:
    from dateutil import parser

    # dateutil fills in what is missing from a default, so a date is whole only if the default does not matter.
    one, other = (parser.parse(text, default=datetime(n, n, n), ignoretz=True, dayfirst=True).date() for n in (1, 3))
    whole: date | None = one if one == other else None
    return whole
