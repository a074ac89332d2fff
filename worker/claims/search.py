"""Finds claims by what people call them."""

import re

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.errors import BadInput, NotFound
from schemas.labels import name_key
from schemas.reasons import Reason
from schemas.rows import ClaimRow
from schemas.searching import search_forms
from schemas.tables.claims import claim_changes, claims
from schemas.tables.ledger import photos
from worker.claims.identity import zero_variants
from worker.db.database import starts_with
from worker.db.rows import fetch_all
from worker.storage.names import file_name

NUMBER = re.compile(r"#(\d{1,18})")


def claim_named(connection: Connection, name: str) -> int:
    """The claim that a person means: by number, name, a name that it had before, or its name without zeros."""
    number = NUMBER.fullmatch(name.strip())
    renamed = sa.select(claim_changes.c.claim_id).where(claim_changes.c.field == "name", claim_changes.c.old == name)
    ways = [claims.c.name == name, claims.c.search_name == name_key(name), claims.c.id.in_(renamed)]
    ways.append(claims.c.search_name.in_(zero_variants(name)))
    if number:
        ways.insert(0, claims.c.id == int(number[1]))
    for this in ways:
        found = fetch_all(
            connection, ClaimRow, sa.select(claims).where(this, claims.c.reason != Reason.EMPTY).limit(10)
        )
        found = [claim for claim in found if claim.merged_into is None] or found
        if len(found) == 1:
            return found[0].id
        if found:
            choices = ", ".join(f"'#{claim.id}' ({claim.season or claim.source})" for claim in found)
            raise BadInput(f"Several claims are named {name}. Choose one: {choices}.")
    raise NotFound(f"There is no claim {name!r}.")


def matching(text: str) -> sa.ColumnElement[bool]:
    """The condition of a search: each word is part of one of the claim's names, or it has a photo of that name."""
    if number := NUMBER.fullmatch(text := text.strip()):
        ways = [claims.c.id == int(number[1])]
    elif words := list(filter(None, map(search_forms, text.split()))):
        ways = [sa.and_(*(sa.or_(*map(claims.c.search_text.contains, forms)) for forms in words))]
    else:
        ways = []
    found = [sa.select(claims.c.id).where(way) for way in (*ways, starts_with(claims.c.search_name, name_key(text)))]
    return claims.c.id.in_(sa.union(*found, sa.select(photos.c.claim_id).where(photos.c.name == file_name(text))))


def matching_whole(text: str) -> sa.ColumnElement[bool]:
    """Whether the search is the whole of one of the claim's names. Such claims are listed first."""
    return sa.or_(sa.false(), *(claims.c.search_text.contains(f" {form} ") for form in search_forms(text)))
