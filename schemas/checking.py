"""Holds what a person typed, in a command or a form, to the same rules as the API's requests."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from schemas.errors import BadInput

M = TypeVar("M", bound=BaseModel)


def checked(kind: type[M], given: Mapping[str, Any]) -> M:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        why = first["msg"].removeprefix("Value error, ")
        if first["type"].startswith("date_"):
            why = "write the date as 2026-04-14"
        if first["type"] == "extra_forbidden":
            why = f"there is no such field. Choose from: {', '.join(kind.model_fields)}"
        raise BadInput(f"{first['loc'][0]}: {why}." if first["loc"] else f"{why}.") from None
