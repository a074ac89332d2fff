"""The programme's policy, and each season's terms."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from sqlalchemy import Connection

from cropclaim.web.context import Db, Reader, Submitted, Supervisor
from cropclaim.web.pages import rule_fields
from cropclaim.web.pages.notices import go_to
from cropclaim.web.pages.rendering import render
from cropclaim.web.pages.rule_forms import changes_in_words, with_form
from cropclaim.wording import several
from schemas.errors import BadFields
from schemas.labels import normalise
from schemas.payments import SeasonTerms
from schemas.perils import Peril
from schemas.review import Name
from worker.auth.roles import Right
from worker.db.database import TAU_LOCK, lock
from worker.payments import terms
from worker.policy.programme import current_policy, set_policy
from worker.policy.terms import terms_versions
from worker.reports.log import changes_between
from worker.reports.season import seasons_known

router = APIRouter()
SHARED = {"fields": rule_fields, "perils": list(Peril)}


@router.get("/policy")
def policy_page(request: Request, db: Db, _: Reader) -> Response:
    with db.read() as connection:
        return render(request, "rules/policy.html", policy=current_policy(connection), **SHARED)


@router.post("/policy")
def save_policy(request: Request, db: Db, user: Supervisor, form: Submitted) -> Response:
    def change(connection: Connection) -> str:
        lock(connection, TAU_LOCK)
        before = current_policy(connection)
        wanted = with_form(before, form)
        changed = [change.field for change in changes_between(before, wanted)]
        if "retention_days" in changed:
            user.require(Right.ADMINISTER)
        return changes_in_words(before, set_policy(connection, wanted, changed, user.name))

    saved = db.transact(change)
    return go_to(request, "/policy", f"Saved. {saved}" if saved else "Nothing was changed.")


@router.get("/terms")
def terms_page(request: Request, db: Db, _: Reader) -> Response:
    with db.read() as connection:
        overview, seasons = terms.terms_overview(connection), seasons_known(connection)
    has_own = {normalise(version.season) for version in overview.seasons}
    others = [season for season in seasons if normalise(season) not in has_own]
    return render(request, "rules/terms.html", overview=overview, other_seasons=others, **SHARED)


@router.post("/terms")
def save_terms(
    request: Request,
    db: Db,
    user: Supervisor,
    form: Submitted,
    season: Annotated[Name, Form()] = "",
    is_new: Annotated[bool, Form()] = False,
) -> Response:
    def change(connection: Connection) -> str:
        lock(connection, TAU_LOCK)
        if is_new and normalise(season) in {normalise(version.season) for version in terms_versions(connection)}:
            raise BadFields({"season": "this season already has its own terms. Change them above"})
        before = terms.terms_of_season(connection, season)
        wanted = with_form(before, form)
        if wanted == before and not is_new:
            return "Nothing was changed."
        claims = terms.set_terms(connection, SeasonTerms(season=season, terms=wanted), user.name)
        return f"Saved, and applied to {several(claims, 'assessed claim')}. {changes_in_words(before, wanted)}"

    return go_to(request, "/terms", db.transact(change))
