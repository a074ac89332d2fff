"""Decides which stored claims each listed claim is: by its name, and by the photos that it lists.

A claim whose photos are all listed under another name is that claim, corrected. Several such claims merge. One that
loses only some of its photos is split.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import GroupedBy, StorageState, name_key
from schemas.rows import ClaimRow
from schemas.tables.ledger import photos
from worker.claims.identity import without_zeros
from worker.claims.queries import claims_with_history, load_claims
from worker.claims.relations import may_be_one_season
from worker.db.database import count_by, in_values
from worker.intake.delivery import Delivery
from worker.intake.finding import Match, MatchedClaim, MatchedManifest
from worker.intake.matching import ERASED, TAKEN
from worker.intake.naming import Named, Names, is_another_farmers
from worker.intake.open_rows import ANY_SOURCE
from worker.intake.paths import lies_under_name
from worker.intake.places import Comparison, Place, load_twins, places_of
from worker.storage.base import Address
from worker.storage.sources import UPLOADS


@dataclass
class Plan:
    """What is to be done for one listed claim. Without a `claim`, a new one is made."""

    matched: MatchedClaim
    claim: ClaimRow | None = None
    keeps_name: bool = False
    merged: list[int] = field(default_factory=list)
    # Claims that may be this one, on which a supervisor must rule.
    doubles: set[int] = field(default_factory=set)
    # The known photo of each match that has one, and why a match gets none.
    photos: dict[Match, Place] = field(default_factory=dict)
    problems: dict[Match, str] = field(default_factory=dict)
    new_files: dict[Match, Address] = field(default_factory=dict)


class Planner:
    def __init__(
        self,
        connection: Connection,
        manifest: MatchedManifest,
        some: Sequence[MatchedClaim],
        delivery: Delivery,
        found: Comparison,
    ) -> None:
        self.manifest, self.delivery, self.known = manifest, delivery, found.known
        self.names = Names(connection, [claim.listed for claim in some], manifest.claim_keys)
        absent = places_of(connection, {match.photo_id for claim in some for match in claim.matches if match.photo_id})
        self.absent = {
            place.photo_id: place for place in absent if place.is_first and place.presence != StorageState.ERASED
        }
        self.twins = load_twins(connection, {delivery.addresses[file.key].sha256 for file in found.new})
        places = (*self.known.values(), *absent, *(place for places in self.twins.values() for place in places))
        holders = {place.claim_id for place in places}
        self.claims = {claim.id: claim for claim in load_claims(connection, holders)}
        # A photo that was overwritten can no longer be listed.
        listable = (in_values(connection, photos.c.claim_id, holders), photos.c.presence != StorageState.REPLACED)
        self.sizes = count_by(connection, sa.select(photos.c.claim_id).where(*listable))
        named = {claim.id for claim in self.names.by_key.values()}
        self.with_history = claims_with_history(connection, holders | named)
        self.taken: set[int] = set()

    def plan(self, matched: MatchedClaim) -> Plan | None:
        """The plan for a listed claim, or None for one that was erased."""
        plan, listed = self._sort_files(matched), matched.listed
        named = self.names.find(listed, {place.claim_id for place in plan.photos.values()})
        if named and named.claim.id in self.taken and not named.keeps_name and named.claim.key != listed.key:
            named = None
        if not named and self._was_erased(plan):
            return None
        self._leave_others_photos(plan, named)
        same = self._wholly_listed(plan, named)
        if not named and not same and self.manifest.source.bucket in (ANY_SOURCE.bucket, UPLOADS):
            folders = [claim for claim in self.names.folders_named(listed) if claim.id not in self.taken]
            same = folders if len(folders) == 1 else []
            plan.doubles |= {claim.id for claim in folders if not same}
        if named:
            same.insert(0, named.claim)
            plan.keeps_name = named.keeps_name
        if same:
            # The number that lives on is the one that has the findings.
            with_history = [claim for claim in same if claim.id in self.with_history and not plan.keeps_name]
            plan.claim = (with_history or same)[0]
            plan.merged = [claim.id for claim in same if claim is not plan.claim]
            self.taken |= {claim.id for claim in same}
        plan.doubles -= {claim.id for claim in same}
        return plan

    def _sort_files(self, matched: MatchedClaim) -> Plan:
        plan = Plan(matched)
        for match in matched.matches:
            key = match.key or ""
            if place := self.known.get(key) or self.absent.get(match.photo_id or 0):
                plan.photos[match] = place
            elif key in self.delivery.erased_keys:
                plan.problems[match] = ERASED
            elif key in self.delivery.addresses:
                plan.new_files[match] = self.delivery.addresses[key]
        return plan

    def _was_erased(self, plan: Plan) -> bool:
        listed = plan.matched.listed
        has_only_erased_files = bool(plan.problems) and not (plan.photos or plan.new_files)
        was_without_season = bool(plan.problems) and self.names.was_erased(listed.name, "")
        return has_only_erased_files or was_without_season or self.names.was_erased(listed.name, listed.season)

    def _leave_others_photos(self, plan: Plan, named: Named | None) -> None:
        """Takes out of the plan the photos that another listed claim has, and that this one has no right to."""
        unlisted, listed = set(plan.matched.unlisted), plan.matched.listed
        for match, place in list(plan.photos.items()):
            holder = self.claims[place.claim_id]
            if holder.tie != GroupedBy.MANIFEST or (named and holder.id == named.claim.id):
                continue
            is_listed = holder.key in self.manifest.claim_keys
            if match in unlisted and (is_listed or named or plan.new_files or plan.matched.rows):
                # The folder serves a second season, unless the season was corrected just as new photos came.
                del plan.photos[match]
                if not (is_listed or named or plan.matched.rows):
                    plan.doubles.add(holder.id)
            elif place.tie == GroupedBy.MANIFEST and not is_listed and is_another_farmers(holder, listed):
                del plan.photos[match]
                plan.problems[match] = TAKEN

    def _wholly_listed(self, plan: Plan, named: Named | None) -> list[ClaimRow]:
        """The other claims that this one has every photo of."""
        held: dict[int, set[int]] = defaultdict(set)
        for place in plan.photos.values():
            held[place.claim_id].add(place.photo_id)
        for file in plan.new_files.values():
            for place in self.twins.get(file.sha256, ()):
                is_free = self.manifest.owner_of.get(place.photo_id, plan.matched) is plan.matched
                if is_free and self._is_own_copy(plan, file, self.claims[place.claim_id]):
                    held[place.claim_id].add(place.photo_id)
        whole = (self.claims[one] for one in sorted(held) if len(held[one]) >= self.sizes.get(one, 0))
        return [
            claim
            for claim in whole
            if claim.id not in self.taken
            and claim.id not in self.manifest.divided
            and claim.key not in self.manifest.claim_keys
            and not (named and claim.id == named.claim.id)
        ]

    def _is_own_copy(self, plan: Plan, file: Address, holder: ClaimRow) -> bool:
        """Whether bytes that `holder` has turn up here under its own name or plot. Otherwise they are reused."""
        listed = plan.matched.listed
        if holder.erased or is_another_farmers(holder, listed):
            return False
        is_same_name = without_zeros(holder.name) == without_zeros(listed.name)
        if holder.tie != GroupedBy.MANIFEST:
            path = file.key.removeprefix(self.manifest.source.prefix)
            return is_same_name or lies_under_name(holder, path, is_whole=True)
        is_same_plot = holder.plot_key is not None and holder.plot_key == name_key(listed.fields.get("plot") or "")
        # Last season's photos among this season's new ones are reused.
        has_new_bytes = any(one.sha256 not in self.twins for one in plan.new_files.values())
        return (is_same_name or is_same_plot) and (may_be_one_season(holder.season, listed.season) or not has_new_bytes)
