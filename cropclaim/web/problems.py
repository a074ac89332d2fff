"""Turns errors into responses: JSON for programs and for the desk's scripts, and a page for everyone else."""

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from cropclaim.web.guard import NOT_PAGES, is_scripted
from cropclaim.web.pages.rendering import render
from schemas import errors
from schemas.checking import faults_in_words
from schemas.responses import Problem, Question

STATUSES = {
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.Forbidden: 403,
    errors.TooLarge: 413,
    errors.TooOften: 429,
    errors.BadInput: 400,
    errors.CropclaimError: 503,
    Exception: 500,
}
HTTP_WORDS = {404: "There is nothing at this address.", 405: "This address cannot be used in that way."}
OUR_FAULT = "Something went wrong on our side. The server's log says what."


def explain(request: Request, error: Exception) -> Response:
    status, problem = _problem(error)
    if request.url.path == "/healthz":
        return JSONResponse({"status": "unavailable"}, status)
    if request.url.path.startswith(NOT_PAGES) or is_scripted(request):
        headers = error.headers if isinstance(error, HTTPException) else None
        return JSONResponse(problem.model_dump(exclude_defaults=True), status, headers)
    return render(request, "error.html", status, problem=problem, status=status)


def _problem(error: Exception) -> tuple[int, Problem]:
    if isinstance(error, HTTPException):
        return error.status_code, Problem(detail=HTTP_WORDS.get(error.status_code, error.detail))
    if isinstance(error, RequestValidationError):
        # The first part of each place says only whether it is in the body, the query or the path.
        named = (fault | {"loc": [".".join(map(str, fault["loc"][1:]))]} for fault in error.errors())
        return 422, _in_words(errors.BadFields(faults_in_words(named)))
    status = next(code for kind, code in STATUSES.items() if isinstance(error, kind))
    return status, Problem(detail=OUR_FAULT) if status == 500 else _in_words(error)


def _in_words(error: Exception) -> Problem:
    problem = Problem(detail=_encodable(str(error)))
    if isinstance(error, errors.BadInput):
        problem.tables = list(error.tables)
    if isinstance(error, errors.BadFields):
        problem.fields = {_encodable(name): _encodable(why) for name, why in error.fields.items() if name}
    if isinstance(error, errors.BadRows) and len(error.problems) > 1:
        problem.problems = list(map(_encodable, error.problems))
    if isinstance(error, errors.Ambiguous):
        problem.question = Question(table=error.table, date=error.date, headers=error.headers)
    return problem


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
