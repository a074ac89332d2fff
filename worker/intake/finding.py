"""Finds the file or photo that each row of a new manifest means, once for the whole manifest."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlalchemy as sa
from more_itertools import map_reduce
from sqlalchemy import Connection

from schemas.labels import GroupedBy, name_key
from schemas.rows import ClaimRow
from schemas.tables.claims import claims
from schemas.tables.ledger import manifest_rows, photos
from worker.claims.identity import without_zeros
from worker.claims.queries import load_claims
from worker.claims.relations import may_be_one_season
from worker.db.database import in_values
from worker.intake.manifest import ClaimManifest, ListedClaim
from worker.intake.matching import AMBIGUOUS, CONTESTED, Reference, find_candidates, reference
from worker.intake.open_rows import ANY_SOURCE
from worker.intake.places import Place, load_places, under
from worker.storage.base import StoredFile
from worker.storage.names import comparable, file_name
from worker.storage.sources import UPLOADS, Source


class Match(NamedTuple):
    """What a row means: a file that the source holds, a photo that only the ledger knows, or neither."""

    key: str | None = None
    photo_id: int | None = None
    by_name_alone: bool = False
    problem: str | None = None


@dataclass(eq=False)
class MatchedClaim:
    listed: ListedClaim
    # By the row's photo, as it is written.
    rows: dict[str, Match] = field(default_factory=dict)
    # The folders that are named after the claim, and what they hold that no row lists.
    folders: set[str] = field(default_factory=set)
    unlisted: list[Match] = field(default_factory=list)

    @property
    def matches(self) -> list[Match]:
        return [*self.rows.values(), *self.unlisted]


class Row(NamedTuple):
    claim: MatchedClaim
    reference: Reference


class MatchedManifest:
    def __init__(
        self, connection: Connection, source: Source, manifest: ClaimManifest, files: Sequence[StoredFile]
    ) -> None:
        self.source, self.manifest = source, manifest
        self.files = {file.key: file for file in files}
        self.claims = [MatchedClaim(listed) for listed in manifest.claims]
        self.claim_keys = {listed.key for listed in manifest.claims}
        rows = [
            Row(claim, reference(row.photo, row.folder, row.extra, claim.listed.name, claim.listed.fields.get("plot")))
            for claim in self.claims
            for row in claim.listed.photos.values()
        ]
        places = self._places(connection, rows)
        version_of = {file.key: file.version for file in files}
        self.known = {place.key: place for place in places if version_of.get(place.key) == place.version}
        here = {place.photo_id for place in self.known.values()}
        absent = [place for place in places if place.key not in self.files and place.photo_id not in here]
        self._match_absent(connection, self._match_files(connection, rows), absent)
        self._match_folders([place for place in absent if place.tie != GroupedBy.MANIFEST])
        # The listed claim that gets each known photo, the claims that go to several, and the places to be read anew.
        self.owner_of: dict[int, MatchedClaim] = {}
        self.divided: set[int] = set()
        self.detached: list[Place] = []
        self._share_out({place.photo_id: place.claim_id for place in places})

    def _places(self, connection: Connection, rows: Sequence[Row]) -> list[Place]:
        if self.source == ANY_SOURCE:
            named = in_values(connection, photos.c.name, {file_name(row.reference.photo) for row in rows} - {""})
            return [place for place in load_places(connection, lambda _: named) if place.is_first]
        return load_places(connection, lambda table: under(table, self.source))

    def _match_files(self, connection: Connection, rows: Sequence[Row]) -> list[Row]:
        """Matches rows to the files that the source holds, and returns the rows that mean none."""
        found = find_candidates([row.reference for row in rows], self.files, self.source.prefix)
        claimants = defaultdict(list)
        for row, (keys, by_name_alone) in zip(rows, found, strict=True):
            match = (
                Match(keys[0], None, by_name_alone) if len(keys) == 1 else Match(problem=AMBIGUOUS if keys else None)
            )
            row.claim.rows[row.reference.photo] = match
            if match.key:
                claimants[match.key].append(row)
        contested = {key: rivals for key, rivals in claimants.items() if len({row.claim for row in rivals}) > 1}
        if contested:
            self._settle_contests(connection, contested)
        return [row for row, candidates in zip(rows, found, strict=True) if not candidates.keys]

    def _settle_contests(self, connection: Connection, contested: dict[str, list[Row]]) -> None:
        """A row keeps the photo that it first met, so a later file at that path is left to a row that has none."""
        written = {row.reference.photo for rivals in contested.values() for row in rivals}
        stored = sa.select(claims.c.key, *manifest_rows.c["photo", "photo_id"]).join_from(manifest_rows, claims)
        stored = stored.where(
            in_values(connection, manifest_rows.c.name, set(map(file_name, written))),
            manifest_rows.c.bucket == self.source.bucket,
            manifest_rows.c.prefix == self.source.prefix,
        )
        bound = {(key, photo): photo_id for key, photo, photo_id in connection.execute(stored)}
        for key, rivals in contested.items():
            photo_ids = [bound.get((row.claim.listed.key, row.reference.photo)) for row in rivals]
            free = {row.claim for row, photo_id in zip(rivals, photo_ids, strict=True) if not photo_id}
            is_taken = key in self.known and self.known[key].photo_id in photo_ids
            for row, photo_id in zip(rivals, photo_ids, strict=True):
                if photo_id:
                    row.claim.rows[row.reference.photo] = Match(photo_id=photo_id)
                elif is_taken or len(free) > 1:
                    row.claim.rows[row.reference.photo] = Match(problem=CONTESTED)

    def _match_absent(self, connection: Connection, rows: Sequence[Row], absent: Sequence[Place]) -> None:
        """Matches rows to photos that only the ledger knows.

        A row may be waiting for a new file of the same name. So it takes a photo that a manifest has already listed
        only from a claim of its season that has its number or its plot, or the name of the row's folder.
        """
        if not rows or not absent:
            return
        own = _ListedPhotos(connection, [place for place in absent if place.tie == GroupedBy.MANIFEST])
        unowned = []
        for row in rows:
            if photo_id := own.photo_of(row):
                row.claim.rows[row.reference.photo] = Match(photo_id=photo_id)
            else:
                unowned.append(row)
        free = [place for place in absent if place.tie != GroupedBy.MANIFEST]
        at = {place.key if self.source.bucket else f"{place.bucket}/{place.key}": place for place in free}
        found = find_candidates([row.reference for row in unowned], at, self.source.prefix)
        wanted = Counter(candidates.keys[0] for candidates in found if len(candidates.keys) == 1)
        for row, candidates in zip(unowned, found, strict=True):
            if len(candidates.keys) == 1 and wanted[candidates.keys[0]] == 1:
                match = Match(None, at[candidates.keys[0]].photo_id, candidates.by_name_alone)
            else:
                match = Match(problem=AMBIGUOUS if candidates.keys else None)
            row.claim.rows[row.reference.photo] = match

    def _match_folders(self, absent: Sequence[Place]) -> None:
        """Gives each claim the folders that are named after it, unless the manifest has its name for two seasons."""
        if self.source == ANY_SOURCE:
            return
        listed = {match[:2] for claim in self.claims for match in claim.rows.values()}
        held = [(key, Match(key)) for key in self.files]
        held += [(place.key, Match(photo_id=place.photo_id)) for place in absent]
        exact = map_reduce(self.claims, lambda claim: name_key(claim.listed.name))
        loose = map_reduce(self.claims, lambda claim: without_zeros(claim.listed.name))
        for claim in self.claims:
            if len(exact[name_key(claim.listed.name)]) == 1 and self.source.bucket != UPLOADS:
                claim.folders.add(claim.listed.name)
        in_folders = map_reduce(
            held, lambda one: one[0].removeprefix(self.source.prefix).rpartition("/")[0], lambda one: one[1]
        )
        wrapper = posixpath.commonpath([posixpath.dirname(folder) for folder in in_folders if folder] or [""])
        for folder, inside in in_folders.items():
            names = (folder, folder.rpartition("/")[2])
            found = (exact.get(name_key(name)) or loose.get(without_zeros(name)) for name in names)
            if not folder or len(namesakes := next(filter(None, found), [])) != 1:
                continue
            claim = namesakes[0]
            is_whole_name = without_zeros(folder) == without_zeros(claim.listed.name)
            is_wrapped = posixpath.dirname(folder) == wrapper
            own = {match.key for match in claim.rows.values()}
            if is_whole_name or is_wrapped or not claim.rows or any(match.key in own for match in inside):
                claim.folders.add(folder)
                claim.unlisted += [match for match in inside if match[:2] not in listed]

    def _share_out(self, holder_of: dict[int, int]) -> None:
        """Gives each known photo to one listed claim. Where another lists a second place of it, that is a copy."""
        for claim, photo_id, place in sorted(
            self._known_photos(), key=lambda one: bool(one[2] and not one[2].is_first)
        ):
            if self.owner_of.setdefault(photo_id, claim) is not claim and place and not place.is_first:
                self.detached.append(place)
        getter_of: dict[int, MatchedClaim] = {}
        for photo_id, claim in self.owner_of.items():
            if photo_id in holder_of and getter_of.setdefault(holder_of[photo_id], claim) is not claim:
                self.divided.add(holder_of[photo_id])
        self.divided |= {place.claim_id for place in self.detached}

    def _known_photos(self) -> Iterator[tuple[MatchedClaim, int, Place | None]]:
        for claim in self.claims:
            for match in claim.matches:
                if match.photo_id:
                    yield claim, match.photo_id, None
                elif place := self.known.get(match.key or ""):
                    yield claim, place.photo_id, place


class _ListedPhotos:
    """Photos that earlier manifests listed, by their file's name and their claim's number or plot."""

    def __init__(self, connection: Connection, places: Sequence[Place]) -> None:
        claim_of = {claim.id: claim for claim in load_claims(connection, {place.claim_id for place in places})}
        self.found: dict[tuple[str, str, str], list[tuple[Place, ClaimRow]]] = defaultdict(list)
        for place in places:
            claim = claim_of[place.claim_id]
            for way in self._ways(place.key, claim.name, claim.plot):
                self.found[way].append((place, claim))

    def photo_of(self, row: Row) -> int | None:
        listed = row.claim.listed
        ways = self._ways(row.reference.photo, listed.name, listed.fields.get("plot"))
        if folder := posixpath.basename(posixpath.dirname(row.reference.photo)):
            ways += self._ways(row.reference.photo, folder, None)
        for way in ways:
            found = [
                place for place, claim in self.found.get(way, ()) if may_be_one_season(claim.season, listed.season)
            ]
            by_path = [place for place in found if comparable(place.key).endswith(comparable(row.reference.photo))]
            if len({place.claim_id for place in found}) == 1 and (by_path or "/" not in row.reference.photo):
                return (by_path or found)[-1].photo_id
        return None

    @staticmethod
    def _ways(path: str, name: str, plot: str | None) -> list[tuple[str, str, str]]:
        by_plot = [(file_name(path), "plot", name_key(plot))] if plot else []
        return [(file_name(path), "name", without_zeros(name)), *by_plot]
