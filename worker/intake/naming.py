"""Finds the stored claim that a listed name means, however its letter case, zeros or season were typed."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import sqlalchemy as sa
from more_itertools import map_reduce
from sqlalchemy import Connection

from schemas.errors import BadInput
from schemas.labels import GroupedBy, name_key
from schemas.rows import ClaimRow
from schemas.tables.claims import claim_folders, claims, erased_names
from worker.claims.identity import erased_digest, without_zeros, zero_variants
from worker.claims.queries import load_claims
from worker.claims.relations import may_be_one_season
from worker.db.database import in_values
from worker.db.rows import fetch_all
from worker.intake.manifest import ListedClaim


class Named(NamedTuple):
    claim: ClaimRow
    # It was found by a name that a person corrected or merged away, which must not come back.
    keeps_name: bool = False


def is_another_farmers(claim: ClaimRow, listed: ListedClaim) -> bool:
    """Whether a stored and a listed claim have different farmers, and no plot in common."""
    farmer, plot = listed.fields.get("farmer"), listed.fields.get("plot")
    is_same_plot = bool(plot) and claim.plot_key == name_key(plot or "")
    return bool(farmer and claim.farmer and without_zeros(farmer) != without_zeros(claim.farmer)) and not is_same_plot


class Names:
    """The stored claims that some listed claims may be. `listed_keys` are those of the whole manifest."""

    def __init__(self, connection: Connection, listed: Sequence[ListedClaim], listed_keys: Collection[str]) -> None:
        self.listed_keys = listed_keys
        variants = {variant for claim in listed for variant in zero_variants(claim.name)}
        query = sa.select(claims).where(
            in_values(connection, claims.c.search_name, variants), claims.c.tie != GroupedBy.ALONE
        )
        found = fetch_all(connection, ClaimRow, query.order_by(claims.c.id))
        self.by_key = {claim.key: claim for claim in found}
        self.by_name = map_reduce(
            (claim for claim in found if not claim.merged_into), lambda claim: without_zeros(claim.name)
        )
        corrected = sa.select(claim_folders).where(
            in_values(connection, claim_folders.c.key, [one.key for one in listed])
        )
        leads_to = {key: claim_id for key, claim_id in connection.execute(corrected) if key not in self.by_key}
        leads_to |= {claim.key: claim.merged_into for claim in found if claim.merged_into}
        claim_of = {claim.id: claim for claim in load_claims(connection, set(leads_to.values()))}
        self.by_former_key = {key: claim_of[claim_id] for key, claim_id in leads_to.items()}
        digests = {erased_digest(claim.name, season) for claim in listed for season in (claim.season, "")}
        erased = sa.select(erased_names.c.sha256).where(in_values(connection, erased_names.c.sha256, digests))
        self.erased = set(connection.scalars(erased))

    def find(self, listed: ListedClaim, holders: Collection[int]) -> Named | None:
        """The claim of this name. Of several seasons, one of the `holders` of the listed photos is meant."""
        if listed.key in self.by_key:
            former = self.by_former_key.get(listed.key)
            return Named(former, keeps_name=True) if former else Named(self.by_key[listed.key])
        if (former := self.by_former_key.get(listed.key)) and not is_another_farmers(former, listed):
            return Named(former, keeps_name=True)
        found = [
            claim
            for claim in self.by_name.get(without_zeros(listed.name), ())
            if claim.tie == GroupedBy.MANIFEST
            and claim.key not in self.listed_keys
            and may_be_one_season(claim.season, listed.season)
            and not is_another_farmers(claim, listed)
        ]
        found = [claim for claim in found if claim.id in holders] or found
        found = [claim for claim in found if claim.search_name == name_key(listed.name)] or found
        if len(found) > 1:
            seasons = ", ".join(claim.season or "none" for claim in found)
            raise BadInput(f"Claim {listed.name} is known in several seasons ({seasons}). Give its season.")
        return Named(found[0]) if found else None

    def folders_named(self, listed: ListedClaim) -> list[ClaimRow]:
        """The claims that only a folder of this name has made."""
        same = self.by_name.get(without_zeros(listed.name), ())
        return [claim for claim in same if claim.tie == GroupedBy.FOLDER and claim.photos]

    def was_erased(self, name: str, season: str) -> bool:
        return erased_digest(name, season) in self.erased
