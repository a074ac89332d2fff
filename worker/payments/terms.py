"""Changes a season's terms, or the peril that a cause falls under, and works out the accounts anew."""

from collections.abc import Mapping

import sqlalchemy as sa
from more_itertools import chunked
from sqlalchemy import Connection

from schemas.errors import BadInput
from schemas.labels import normalise
from schemas.payments import CauseMapping, SeasonTerms, TermsOverview
from schemas.perils import cause_key, peril_named
from schemas.tables.claims import assessments, claims
from schemas.tables.payments import cause_perils
from schemas.terms import Terms
from worker import clock
from worker.claims.refresh import CLAIMS_A_TRANSACTION, refresh_claims
from worker.db.activity import log_activity
from worker.db.database import TAU_LOCK, in_values, lock
from worker.payments.preview import unmapped_causes
from worker.policy.current import active_rules
from worker.policy.programme import check_perils, current_policy, mark_unsettled_claims_due, with_changes
from worker.policy.terms import WAS_ASSESSED, store_terms, terms_versions
from worker.reports.season import spellings_of


def terms_overview(connection: Connection) -> TermsOverview:
    rules = active_rules(connection)
    return TermsOverview(
        default=rules.policy.terms,
        seasons=list({normalise(version.season): version for version in rules.terms_versions}.values()),
        mapped_causes=dict(rules.mapped_causes),
        unmapped_causes=unmapped_causes(connection),
    )


def terms_of_season(connection: Connection, season: str) -> Terms:
    own = (one.terms for one in reversed(terms_versions(connection)) if normalise(one.season) == normalise(season))
    return next(own, current_policy(connection).terms)


def change_terms(connection: Connection, season: str, changes: Mapping[str, str], author: str) -> int:
    """Applies the changes that a person typed, as `set_terms` does."""
    lock(connection, TAU_LOCK)
    return set_terms(
        connection, SeasonTerms(season=season, terms=with_changes(terms_of_season(connection, season), changes)), author
    )


def set_terms(connection: Connection, given: SeasonTerms, author: str) -> int:
    """Stores a new version of a season's terms. Returns how many assessed claims are now judged under it."""
    lock(connection, TAU_LOCK)
    check_perils(given.terms, terms_of_season(connection, given.season))
    terms_id = store_terms(connection, given.season, given.terms, author)
    in_season = in_values(connection, claims.c.season, spellings_of(connection, given.season))
    if not normalise(given.season):
        in_season |= claims.c.season.is_(None)
        connection.execute(claims.update().where(in_season, WAS_ASSESSED).values(terms_id=terms_id))
    ids = list(connection.scalars(sa.select(claims.c.id).where(in_season, claims.c.assessment_id.is_not(None))))
    _settle_again(connection, ids)
    log_activity(connection, author, "terms", given.model_dump_json())
    return len(ids)


def map_cause(connection: Connection, mapping: CauseMapping, author: str) -> int:
    """Makes a cause fall under a peril, in every season. Returns how many assessed claims have that cause."""
    if peril := peril_named(mapping.cause):
        raise BadInput(f"{mapping.cause!r} is a name of the peril {peril}, and cannot be mapped.")
    lock(connection, TAU_LOCK)
    key = cause_key(mapping.cause)
    connection.execute(cause_perils.insert().values(at=clock.now(), author=author, cause=key, peril=mapping.peril))
    final = sa.select(assessments.c.claim_id, assessments.c.cause, assessments.c.other_causes)
    final = final.join(claims, claims.c.assessment_id == assessments.c.id).where(assessments.c.cause.is_not(None))
    ids = [
        claim_id
        for claim_id, cause, others in connection.execute(final)
        if key in map(cause_key, (cause, *(other["cause"] for other in others)))
    ]
    _settle_again(connection, ids)
    log_activity(connection, author, "map cause", f"{mapping.cause} is {mapping.peril}")
    return len(ids)


def _settle_again(connection: Connection, ids: list[int]) -> None:
    for some in chunked(sorted(ids), CLAIMS_A_TRANSACTION):
        refresh_claims(connection, some)
    mark_unsettled_claims_due(connection)
