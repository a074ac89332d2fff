"""Each season's own terms, and the perils that supervisors have mapped causes to. Both keep their history."""

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import normalise
from schemas.payments import TermsVersion
from schemas.perils import Peril
from schemas.policy import Policy
from schemas.tables.claims import assessments, claims
from schemas.tables.payments import cause_perils, terms
from schemas.terms import Terms
from worker import clock

WAS_ASSESSED = sa.exists().where(assessments.c.claim_id == claims.c.id)


def terms_versions(connection: Connection) -> list[TermsVersion]:
    """Every version of every season's terms, oldest first."""
    return [
        TermsVersion(id=row.id, at=row.at, author=row.author, season=row.season, terms=row.content)
        for row in connection.execute(sa.select(terms).order_by(terms.c.id))
    ]


def mapped_causes(connection: Connection) -> dict[str, Peril]:
    found = connection.execute(sa.select(cause_perils.c.cause, cause_perils.c.peril).order_by(cause_perils.c.id))
    return {cause: Peril(peril) for cause, peril in found}


def store_terms(connection: Connection, season: str, given: Terms, author: str) -> int:
    row = {"at": clock.now(), "author": author, "season": season, "content": given.model_dump(mode="json")}
    return int(connection.execute(terms.insert().values(row).returning(terms.c.id)).scalar_one())


def keep_terms_in_use(connection: Connection, policy: Policy, author: str) -> None:
    """Before the policy's terms change, gives them to each season that has ended or has an assessed claim.

    An assessed claim with no season keeps them for itself.
    """
    today, has_own = clock.now().date(), {normalise(version.season) for version in terms_versions(connection)}
    in_use = sa.select(claims.c.season).where(WAS_ASSESSED | (claims.c.season_end < today)).distinct()
    ended = [name for name, (_, last_day) in policy.seasons.items() if last_day < today]
    seasons = {normalise(season): season for season in (*ended, *connection.scalars(in_use)) if season}
    for key in sorted(seasons.keys() - has_own):
        store_terms(connection, seasons[key], policy.terms, author)
    without_season = (claims.c.season.is_(None), claims.c.terms_id.is_(None), WAS_ASSESSED)
    if connection.scalar(sa.select(claims.c.id).where(*without_season).limit(1)):
        terms_id = store_terms(connection, "", policy.terms, author)
        connection.execute(claims.update().where(*without_season).values(terms_id=terms_id))
