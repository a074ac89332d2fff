"""What routes ask for: the database, the settings, and a user with the right to be there."""

from typing import Annotated, Any, Literal

from fastapi import Depends, Path, Query, Request
from pydantic import BaseModel
from starlette.datastructures import FormData

from cropclaim.web.guard import SAFE_METHODS, csrf_token, same_secret
from schemas.checking import checked
from schemas.errors import BadFields, Forbidden
from schemas.labels import Task
from schemas.reasons import Reason
from schemas.review import Name, QueueFilters, RowId
from schemas.settings import Settings
from worker.auth.roles import Right, User
from worker.db.database import Database
from worker.db.paging import Paging


async def _db(request: Request) -> Any:
    return request.app.state.db


async def _settings(request: Request) -> Any:
    return request.app.state.settings


async def check_csrf(request: Request) -> None:
    """Refuses a forged write.

    A browser sends its cookie by itself, so a write must also carry the token that only our pages know.
    """
    if request.method in SAFE_METHODS or not request.state.session:
        return
    given = request.headers.get("x-csrf-token", "")
    if not given and request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        given = str((await request.form()).get("csrf", ""))
    if not same_secret(given, csrf_token(request.state.session)):
        raise Forbidden("The page has expired. Load it again.")


async def refuse_unknown_parameters(request: Request) -> None:
    """A misspelt filter that was ignored would give a program every row, as if they all matched."""
    if not request.url.path.startswith("/api/"):
        return
    described = request.app.openapi()["paths"][request.scope["route"].path][request.method.lower()]
    known = [parameter["name"] for parameter in described.get("parameters", ()) if parameter["in"] == "query"]
    if unknown := [name for name in request.query_params if name not in known]:
        choices = f"Choose from: {', '.join(known)}" if known else "This route takes none"
        raise BadFields(dict.fromkeys(unknown, f"there is no such parameter. {choices}"))


def _with(right: Right) -> Any:
    async def user(request: Request) -> Any:
        request.state.user.require(right)
        return request.state.user

    return Depends(user)


Db = Annotated[Database, Depends(_db)]
Config = Annotated[Settings, Depends(_settings)]
Reader = Annotated[User, _with(Right.READ)]
Reviewer = Annotated[User, _with(Right.REVIEW)]
Inspector = Annotated[User, _with(Right.INSPECT)]
Supervisor = Annotated[User, _with(Right.SUPERVISE)]
Admin = Annotated[User, _with(Right.ADMINISTER)]

Number = Annotated[int, Path(ge=0, le=2**62)]
Reference = Annotated[str, Path(pattern=r"^[\w-]{1,40}$", description="A payment's `reference`.")]
After = Annotated[int, Query(ge=0, le=2**62, description="The cursor of the page before.")]
PageNumber = Annotated[int, Query(ge=1, le=10**6)]
Limit = Annotated[int, Query(ge=1, le=1000)]


async def _filters(
    region: Name = "",
    crop: Name = "",
    reason: Reason | Literal[""] = "",
    task: Task | Literal[""] = "",
    late: Annotated[bool, Query(description="Only the claims that are past their deadline.")] = False,
    skip: Annotated[list[RowId] | None, Query(max_length=100, description="Passed over, and unlocked.")] = None,
    keep: Annotated[list[RowId] | None, Query(max_length=100, description="Passed over, and kept locked.")] = None,
) -> QueueFilters:
    return QueueFilters(region=region, crop=crop, reason=reason, task=task, late=late, skip=skip or [], keep=keep or [])


async def _paging(page: PageNumber = 1, sort: Name = "") -> Paging:
    return Paging(page, sort)


def from_query(kind: type[BaseModel]) -> Any:
    """A dependency that reads a page's filters from its address."""

    async def filters(request: Request) -> Any:
        return checked(kind, {name: text for name, text in request.query_params.items() if name in kind.model_fields})

    return Depends(filters)


Pages = Annotated[Paging, Depends(_paging)]
Filters = Annotated[QueueFilters, Depends(_filters)]


async def _fields(request: Request) -> dict[str, str]:
    return {name: str(text) for name, text in (await request.form()).items() if name != "csrf"}


async def _changed_fields(request: Request) -> dict[str, str]:
    """The fields that differ from what the form showed, so that saving it undoes no colleague's change."""
    fields = await _fields(request)
    return {
        name: text
        for name, text in fields.items()
        if not name.startswith("shown_") and text != fields.get(f"shown_{name}")
    }


async def _form(request: Request) -> FormData:
    return await request.form()


Submitted = Annotated[FormData, Depends(_form)]
Fields = Annotated[dict[str, str], Depends(_fields)]
ChangedFields = Annotated[dict[str, str], Depends(_changed_fields)]
