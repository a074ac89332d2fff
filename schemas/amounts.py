"""Reads amounts of money as people write them, without guessing what a point or a comma means."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import ROUND_HALF_UP, Decimal

from schemas.labels import name_key
from schemas.limits import LARGEST_AMOUNT

CENT = Decimal("0.01")
# A currency's name or sign may stand before or after the digits, as in "KSh. 500" or "500/=".
AMOUNT = re.compile(r"(?:[^\d\s.,+\-(]{1,4}\.?\s*)?(\d[\d.,'\s]*?)\s*([^\d\s.,]{0,4})")
# "5k" and "2 lakh" are not 5 and 2.
UNIT = re.compile(r"[A-Z]{3}|(?i:[ktu]?shs?|f?cfa|rs)|/[=-]|[$€£₹₦]|")
GROUPED = r"[1-9]\d{{0,2}}(?:{0}\d{{2,3}})*{0}\d{{3}}"


def to_cents(amount: Decimal) -> Decimal:
    return amount.quantize(CENT, ROUND_HALF_UP)


def total_of(amounts: Iterable[Decimal | None]) -> Decimal:
    """The sum of those amounts that are known."""
    return to_cents(sum(filter(None, amounts), Decimal(0)))


def parse_amount(text: str) -> Decimal:
    """The amount in a text such as "KES 12,500.50" or "12 500,50". Raises ValueError with what is wrong."""
    found = AMOUNT.fullmatch(unicodedata.normalize("NFKC", text).strip())
    if not found or not UNIT.fullmatch(found[2]) or len(text) > 40:
        raise ValueError("it is not an amount. Write it as 12500.50")
    digits = re.sub(r"['\s](?=\d{3})", "", found[1])
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits):
        raise ValueError("its point could mark thousands or decimals. Write it as 12500 or 12.50")
    for thousands, point in ((",", "."), (".", ",")):
        whole, _, fraction = digits.partition(point)
        if re.fullmatch(rf"\d+|{GROUPED.format(re.escape(thousands))}", whole) and re.fullmatch(r"\d*", fraction):
            amount = Decimal(f"{whole.replace(thousands, '')}.{fraction}")
            if amount >= LARGEST_AMOUNT:
                raise ValueError(f"it is not under {LARGEST_AMOUNT:,}")
            return to_cents(amount)
    raise ValueError("it is not an amount. Write it as 12500.50")


def currency_in(text: str) -> str | None:
    """The three-letter code in an amount such as "KES 500", if it has one."""
    found = re.search(r"(?<![A-Za-z])[A-Z]{3}(?![A-Za-z])", text)
    return found[0] if found else None


def currency_code(text: str) -> str:
    return name_key(text).rstrip(".").upper()


def money(amount: Decimal | None, currency: str | None) -> str:
    """An amount as people read it."""
    return "an unstated amount" if amount is None else f"{amount:,.2f} {currency or ''}".strip()
