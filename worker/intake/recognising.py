"""Recognises known claims among new files, by their bytes.

Files are a known claim's if they lie under its name, or if most of its photos have moved to them. Any other copy
makes a photo of its own, so that reuse is flagged.
"""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import Connection

from schemas.labels import GroupedBy
from schemas.rows import ClaimRow
from worker.claims.queries import load_claims
from worker.intake.delivery import Delivery, Placement
from worker.intake.paths import PathClaim, claim_from_path, lies_under_name
from worker.intake.places import Place, load_twins
from worker.storage.base import Address

# A new file, with a place where the same bytes lay before.
Twins = list[tuple[Address, Place]]


class Recognised:
    def __init__(self, connection: Connection, delivery: Delivery, new: Sequence[Address]) -> None:
        self.delivery, self.source = delivery, delivery.intake.source
        self.twins = load_twins(connection, {file.sha256 for file in new})
        holders = {place.claim_id for places in self.twins.values() for place in places}
        self.claims = {claim.id: claim for claim in load_claims(connection, holders) if not claim.erased}
        # Single files that go back to their claims, by their key.
        self.files: dict[str, Placement] = {}
        # Folders that are a known claim's, by their key.
        self.folders: dict[str, int] = {}
        # Claims whose folder has a new name, and claims of lone photos that are now in a folder.
        self.renamed: dict[int, PathClaim] = {}
        self.lone: dict[int, PathClaim] = {}

    def add(self, files: Sequence[Address], folder_claim: int | None) -> None:
        """Looks at the new files of one folder, which may already have a claim."""
        twins_of: dict[int, Twins] = defaultdict(list)
        for file in files:
            for place in self.twins.get(file.sha256, ()):
                if place.claim_id in self.claims and place.claim_id not in self.lone:
                    twins_of[place.claim_id].append((file, place))
        path = claim_from_path(self.source, files[0])
        named = [one for one, twins in twins_of.items() if self._is_named(self.claims[one], twins)]
        moved = [one for one, twins in twins_of.items() if self._has_moved(self.claims[one], twins)]
        if 2 * len({file for one in moved for file, _ in twins_of[one]}) < len(files):
            moved = [one for one in moved if self.claims[one].tie == GroupedBy.ALONE]
        found = [self.claims[one] for one in named or moved]
        if path.tie == GroupedBy.FOLDER:
            self.lone |= {one: path for one in moved if self.claims[one].tie == GroupedBy.ALONE}
            found = [claim for claim in found if claim.tie != GroupedBy.ALONE and folder_claim is None]
            if len(found) == 1 and (named or self._had_own_folder(found[0], twins_of[found[0].id])):
                self._adopt(found[0], path, twins_of[found[0].id])
                return
        else:
            found += [self.claims[one] for one in moved]
        for claim in found:
            for file, place in twins_of[claim.id]:
                self.files.setdefault(file.key, Placement(claim.id, place.tie))

    def _adopt(self, claim: ClaimRow, path: PathClaim, twins: Twins) -> None:
        self.folders[path.key] = claim.id
        has_left = all(place.number in self.delivery.vacated for _, place in twins)
        if claim.tie == GroupedBy.FOLDER and has_left and path.name != claim.name:
            self.renamed[claim.id] = path

    def _is_named(self, claim: ClaimRow, twins: Twins) -> bool:
        is_whole = len({place.photo_id for _, place in twins}) >= claim.photos
        telling = [file for file, place in twins if is_whole or not place.needs_retake]
        return any(lies_under_name(claim, file.key.removeprefix(self.source.prefix), is_whole) for file in telling)

    def _has_moved(self, claim: ClaimRow, twins: Twins) -> bool:
        reader = self.delivery.intake.reader
        linked = {place.photo_id for file, place in twins if reader.is_linked(place, file)}
        stayed = {place.photo_id for _, place in twins if place.number not in self.delivery.vacated}
        moved = linked | ({place.photo_id for _, place in twins} - stayed)
        return 2 * len(moved) > claim.photos

    def _had_own_folder(self, claim: ClaimRow, twins: Twins) -> bool:
        return claim.tie == GroupedBy.FOLDER or any(lies_under_name(claim, old.key, is_whole=True) for _, old in twins)
