"""Holds what a person typed, in a command or a form, to the same rules as the API's requests."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from schemas.errors import BadFields

M = TypeVar("M", bound=BaseModel)

# By the start of the name that pydantic gives each kind of fault.
FAULT_WORDS = {
    "missing": "it is needed",
    "string_too_short": "it cannot be empty",
    "string_too_long": "it can have at most {max_length:,} characters",
    "string_pattern": "it has a character that cannot be used",
    "too_long": "at most {max_length} can be given",
    "int_": "write a whole number",
    "float_": "write a number",
    "finite_number": "write a number",
    "decimal_max_places": "write at most {decimal_places} decimals",
    "decimal_": "write a number",
    "bool_": "write yes or no",
    "date_": "write the date as 2026-04-14",
    "greater_than_equal": "it must be at least {ge}",
    "greater_than": "it must be more than {gt}",
    "less_than_equal": "it must be at most {le}",
    "enum": "choose {expected}",
    "literal_error": "choose {expected}",
    "extra_forbidden": "there is no such field",
    "json_": "the request is not valid JSON",
}


def checked(kind: type[M], given: Mapping[str, Any]) -> M:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        faults = faults_in_words(error.errors())
    for name in (given.keys() - kind.model_fields.keys()) & faults.keys():
        faults[name] += f". Choose from: {', '.join(kind.model_fields)}"
    raise BadFields(faults)


def faults_in_words(errors: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """The first of pydantic's errors for each field, in plain words."""
    faults: dict[str, str] = {}
    for error in errors:
        words = next((words for start, words in FAULT_WORDS.items() if error["type"].startswith(start)), None)
        why = words.format(**error.get("ctx", {})) if words else error["msg"].removeprefix("Value error, ")
        faults.setdefault(str(error["loc"][0]) if error["loc"] else "", why)
    return faults
