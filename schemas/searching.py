"""The forms in which a search and a claim's names are compared."""

import re
from collections.abc import Iterable

from anyascii import anyascii

SEARCHED = ("name", "plot", "farmer", "farmer_name", "phone", "payee")
LEADING_ZEROS, PUNCTUATION = re.compile(r"(?<!\d)0+(?=\d)"), re.compile(r"[^a-z0-9]+")


def search_forms(text: str) -> list[str]:
    """A text's letters and digits without case or accents: as they stand, and without each number's leading zeros."""
    plain = anyascii(text).lower()
    forms = (PUNCTUATION.sub("", form) for form in (plain, LEADING_ZEROS.sub("", plain)))
    return list(dict.fromkeys(filter(None, forms)))


def search_text(values: Iterable[str | None]) -> str:
    """What is stored to find a claim by. Each form has a space on both sides, which tells a whole name from a part."""
    forms = dict.fromkeys(form for value in values if value for form in search_forms(value))
    return f" {' '.join(forms)} "
