"""Enters stored files in the ledger. Entering one twice changes nothing."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import GroupedBy, PhotoState, StorageState
from schemas.tables.claims import claims
from schemas.tables.ledger import BACK_IN_QUEUE, photos
from worker import clock
from worker.claims.queries import lock_claims
from worker.claims.refresh import refresh_claims
from worker.db.bulk import insert_each
from worker.db.database import Database, in_values, lock
from worker.db.rows import fetch_all, select_row
from worker.intake.grouping import claim_from_path, claims_for, move_photos
from worker.intake.matching import match_names
from worker.storage.base import StoredFile
from worker.storage.names import file_name
from worker.storage.sources import Source

INTAKE = "intake"


class KnownPhoto(NamedTuple):
    id: int
    key: str
    version: str
    presence: StorageState
    tie: GroupedBy
    claim_id: int
    claim_tie: GroupedBy
    claim_name: str


@dataclass
class Comparison:
    """How some listed files differ from the ledger."""

    known: list[int] = field(default_factory=list)
    new: list[StoredFile] = field(default_factory=list)
    returned: list[KnownPhoto] = field(default_factory=list)
    replaced: list[KnownPhoto] = field(default_factory=list)
    regrouped: list[KnownPhoto] = field(default_factory=list)

    @property
    def differs(self) -> bool:
        return bool(self.new or self.returned or self.replaced or self.regrouped)


def compare(connection: Connection, source: Source, files: Sequence[StoredFile]) -> Comparison:
    query = select_row(KnownPhoto, photos, claim_tie=claims.c.tie, claim_name=claims.c.name)
    query = query.select_from(photos.join(claims))
    keys = in_values(connection, photos.c.key, [file.key for file in files])
    versions = defaultdict(list)
    for row in fetch_all(connection, KnownPhoto, query.where(photos.c.bucket == source.bucket, keys)):
        versions[row.key].append(row)

    result = Comparison()
    for file in files:
        rows = versions[file.key]
        if same := next((row for row in rows if row.version == file.version), None):
            result.known.append(same.id)
            if same.presence != StorageState.PRESENT:
                result.returned.append(same)
        else:
            result.new.append(file)
        result.replaced += [
            row for row in rows if row is not same and row.presence in (StorageState.PRESENT, StorageState.REMOVED)
        ]
        folder = file.key.removeprefix(source.prefix).rpartition("/")[0]
        for row in rows:
            has_longer_name = row.claim_tie == GroupedBy.FOLDER and len(folder) > len(row.claim_name)
            if folder and (row.claim_tie == GroupedBy.ALONE or has_longer_name):
                result.regrouped.append(row)
    return result


def enter(db: Database, source: Source, files: Sequence[StoredFile], fresh: bool, bundle: str | None = None) -> int:
    """Enters files in the ledger, and returns how many were new. `fresh` ones are scored ahead of a backlog."""
    unique = list({file.key: file for file in files}.values())
    return db.transact(lambda connection: _enter(connection, source, unique, fresh, bundle))


def _enter(connection: Connection, source: Source, files: list[StoredFile], fresh: bool, bundle: str | None) -> int:
    lock(connection, INTAKE)
    found = compare(connection, source, files)
    # A new version of a photo stays in the claim that the old one was in.
    inherited = {row.key: row for row in found.replaced if row.claim_tie != GroupedBy.ALONE}
    keys = [file.key for file in found.new if file.key not in inherited] + [row.key for row in found.regrouped]
    path_claims = {key: claim_from_path(source, key) for key in keys}
    claim_of, touched = claims_for(connection, source, path_claims.values())
    touched |= {row.claim_id for row in found.returned + found.replaced}
    lock_claims(connection, touched)

    def mark(rows: list[KnownPhoto], *conditions: sa.ColumnElement[bool], **values: object) -> None:
        if rows:
            chosen = in_values(connection, photos.c.id, [row.id for row in rows])
            connection.execute(photos.update().where(chosen, *conditions).values(values))

    mark(found.replaced, presence=StorageState.REPLACED)
    mark(found.returned, presence=StorageState.PRESENT)
    mark(found.returned, photos.c.state == PhotoState.FAILED, **BACK_IN_QUEUE)
    moves = {row.id: claim_of[path_claims[row.key].key] for row in found.regrouped if row.claim_tie == GroupedBy.ALONE}
    touched |= move_photos(connection, moves, GroupedBy.FOLDER)

    shared = {"bucket": source.bucket, "received_at": clock.now(), "fresh": fresh, "bundle": bundle}
    rows = []
    for file in found.new:
        if old := inherited.get(file.key):
            place = {"claim_id": old.claim_id, "tie": old.tie.value}
        else:
            place = {"claim_id": claim_of[path_claims[file.key].key], "tie": path_claims[file.key].tie.value}
        rows.append(shared | place | file._asdict() | {"name": file_name(file.key)})
    insert_each(connection, photos, rows)
    names = {file_name(file.key) for file in found.new} | {file_name(row.key) for row in found.returned}
    refresh_claims(connection, touched | match_names(connection, source.bucket, names))
    return len(rows)


def mark_removed(connection: Connection, bucket: str, keys: Collection[str]) -> None:
    """Notes that files are gone from storage.

    A removed photo leaves reports of its source. Its decision, and its weight in its claim, stay.
    """
    chosen = (
        photos.c.bucket == bucket,
        in_values(connection, photos.c.key, keys),
        photos.c.presence == StorageState.PRESENT,
    )
    connection.execute(photos.update().where(*chosen).values(presence=StorageState.REMOVED))
