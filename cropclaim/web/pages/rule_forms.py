"""Reads the form of a policy or of a season's terms. Saving it undoes no colleague's change."""

import re
from decimal import Decimal
from typing import Any, TypeVar

from pydantic import ValidationError
from starlette.datastructures import FormData

from cropclaim.web.pages.rule_fields import FIELDS, as_typed, in_words
from schemas.checking import faults_in_words
from schemas.errors import BadFields, BadInput
from schemas.labels import normalise
from schemas.perils import Peril
from schemas.terms import Terms
from worker.reports.log import changes_between

R = TypeVar("R", bound=Terms)


def with_form(current: R, form: FormData) -> R:
    """The rules with those changes that the person made to what the form showed them."""
    shown = _shown(current, form)
    changes = changes_between(shown, _typed(shown, form))
    overtaken = {
        name: f"a colleague changed this to {in_words(name, now)} while you were editing. Load the page again"
        for name, old, new in changes
        if (now := getattr(current, name)) not in (old, new)
    }
    if overtaken:
        raise BadFields(overtaken)
    return current.model_copy(update={change.field: change.new for change in changes})


def changes_in_words(old: Terms, new: Terms) -> str:
    changes = changes_between(old, new)
    return " ".join(
        f"{FIELDS[name].label}: {in_words(name, now)}, was {in_words(name, was)}." for name, was, now in changes
    )


def _shown(current: R, form: FormData) -> R:
    try:
        return type(current).model_validate_json(str(form["shown"])) if "shown" in form else current
    except ValidationError:
        raise BadInput("The page is out of date. Load it again.") from None


def _typed(shown: R, form: FormData) -> R:
    values, faults = shown.model_dump(), {}
    for name in values.keys() & form.keys():
        try:
            values[name] = _value(name, form, shown)
        except ValueError as error:
            faults[name] = str(error)
    try:
        typed = type(shown).model_validate(values)
    except ValidationError as error:
        raise BadFields(faults_in_words(map(_in_fields_unit, error.errors())) | faults) from None
    if faults:
        raise BadFields(faults)
    return typed


def _value(name: str, form: FormData, shown: Terms) -> Any:
    field, texts = FIELDS[name], [str(text).strip() for text in form.getlist(name)]
    if field.kind == "perils":
        # The form ticks what is covered. An older policy may exclude a single cause, which is offered too.
        return [str(peril) for peril in dict.fromkeys((*shown.uncovered_perils, *Peril)) if peril not in texts]
    if field.kind == "bands":
        return [[_number(text) for text in row] for row in _rows(form, "band_extent", "band_paid")]
    if field.kind == "seasons":
        rows = _rows(form, "season_name", "season_first", "season_last")
        if len({normalise(row[0]) for row in rows}) < len(rows):
            raise ValueError("two seasons have the same name")
        return {season: days for season, *days in rows}
    if field.kind in ("switch", "choice"):
        return texts[-1]
    if not texts[-1] and field.when_empty:
        return None
    return float(_number(texts[-1]) / 100) if field.kind == "share" else _number(texts[-1])


def _number(text: str) -> Decimal:
    """A number as people type it, with a decimal point or comma."""
    plain = text.removesuffix("%").strip().replace(",", ".")
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise ValueError("its comma could mark thousands or decimals. Write 1500 or 1.5")
    if not re.fullmatch(r"-?(\d{1,12}\.?\d{0,20}|\.\d{1,20})", plain):
        raise ValueError("write a number")
    return Decimal(plain)


def _rows(form: FormData, *columns: str) -> list[list[str]]:
    """The rows of a small table in the form, without the empty ones."""
    cells = zip(*(form.getlist(column) for column in columns), strict=False)
    rows = list(filter(any, ([str(text).strip() for text in row] for row in cells)))
    if not all(map(all, rows)):
        raise ValueError("fill in the whole of each row, or empty it")
    return rows


def _in_fields_unit(error: Any) -> Any:
    name = error["loc"][0]
    if FIELDS[name].kind != "share" or "ctx" not in error:
        return error
    return error | {"ctx": {bound: f"{as_typed(name, value)}%" for bound, value in error["ctx"].items()}}
