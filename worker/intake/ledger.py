"""Enters stored files in the ledger. Entering one twice changes nothing."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas.labels import GroupedBy, PhotoState, StorageState
from schemas.tables.claims import claims
from schemas.tables.ledger import BACK_IN_QUEUE, photos
from worker import clock
from worker.claims.context import load_claims
from worker.claims.refresh import refresh_claims
from worker.db.database import Database, Record, in_values, lock, records
from worker.intake.grouping import claim_from_path, claims_for, move_photos
from worker.intake.matching import match_names
from worker.storage.base import StoredFile
from worker.storage.names import file_name
from worker.storage.sources import Source

INTAKE = "intake"


@dataclass
class Comparison:
    """How some listed files differ from the ledger."""

    known: list[int] = field(default_factory=list)
    new: list[StoredFile] = field(default_factory=list)
    returned: list[Record] = field(default_factory=list)
    replaced: list[Record] = field(default_factory=list)
    regrouped: list[Record] = field(default_factory=list)

    @property
    def differs(self) -> bool:
        return bool(self.new or self.returned or self.replaced or self.regrouped)


def compare(connection: Connection, source: Source, files: Sequence[StoredFile]) -> Comparison:
    query = sa.select(
        *photos.c["id", "key", "version", "presence", "tie", "claim_id"],
        claims.c.tie.label("claim_tie"),
        claims.c.name.label("claim_name"),
    ).join(claims, claims.c.id == photos.c.claim_id)
    keys = in_values(connection, photos.c.key, [file.key for file in files])
    versions = defaultdict(list)
    for row in records(connection, query.where(photos.c.bucket == source.bucket, keys)):
        versions[row.key].append(row)

    result = Comparison()
    for file in files:
        rows = versions[file.key]
        if same := next((row for row in rows if row.version == file.version), None):
            result.known.append(same.id)
            result.returned += [same] if same.presence != StorageState.PRESENT else []
        else:
            result.new.append(file)
        result.replaced += [
            row for row in rows if row is not same and row.presence in (StorageState.PRESENT, StorageState.REMOVED)
        ]
        folder = file.key.removeprefix(source.prefix).rpartition("/")[0]
        for row in rows if folder else ():
            if row.claim_tie == GroupedBy.ALONE or (
                row.claim_tie == GroupedBy.FOLDER and len(folder) > len(row.claim_name)
            ):
                result.regrouped.append(row)
    return result


def enter(db: Database, source: Source, files: Sequence[StoredFile], fresh: bool, bundle: str | None = None) -> int:
    """Returns how many of the files were new. `fresh` ones are scored ahead of a backlog."""
    unique = list({file.key: file for file in files}.values())
    return db.transact(lambda connection: _enter(connection, source, unique, fresh, bundle))


def _enter(connection: Connection, source: Source, files: list[StoredFile], fresh: bool, bundle: str | None) -> int:
    lock(connection, INTAKE)
    found = compare(connection, source, files)
    # A new version of a photo stays in the claim that the old one was in.
    inherited = {row.key: row for row in found.replaced if row.claim_tie != GroupedBy.ALONE}
    keys = [file.key for file in found.new if file.key not in inherited] + [row.key for row in found.regrouped]
    homes = {key: claim_from_path(source, key) for key in keys}
    claim_of, touched = claims_for(connection, source, homes.values())
    touched |= {row.claim_id for row in found.returned + found.replaced}
    load_claims(connection, touched, lock=True)

    def mark(rows: list[Record], *conditions: sa.ColumnElement[bool], **values: object) -> None:
        if rows:
            chosen = in_values(connection, photos.c.id, [row.id for row in rows])
            connection.execute(photos.update().where(chosen, *conditions).values(values))

    mark(found.replaced, presence=StorageState.REPLACED)
    mark(found.returned, presence=StorageState.PRESENT)
    mark(found.returned, photos.c.state == PhotoState.FAILED, **BACK_IN_QUEUE)
    moves = {row.id: claim_of[homes[row.key].key] for row in found.regrouped if row.claim_tie == GroupedBy.ALONE}
    touched |= move_photos(connection, moves, GroupedBy.FOLDER)

    shared = {"bucket": source.bucket, "received_at": clock.now(), "fresh": fresh, "bundle": bundle}
    rows = []
    for file in found.new:
        if old := inherited.get(file.key):
            place = {"claim_id": old.claim_id, "tie": old.tie}
        else:
            place = {"claim_id": claim_of[homes[file.key].key], "tie": homes[file.key].tie.value}
        rows.append(shared | place | file._asdict() | {"name": file_name(file.key)})
    if rows:
        connection.execute(photos.insert(), rows)
    names = {file_name(file.key) for file in found.new} | {file_name(row.key) for row in found.returned}
    refresh_claims(connection, touched | match_names(connection, source.bucket, names))
    return len(rows)


def mark_removed(connection: Connection, bucket: str, keys: Collection[str]) -> None:
    """A removed photo leaves reports of its source. Its decision, and its weight in its claim, stay."""
    chosen = (
        photos.c.bucket == bucket,
        in_values(connection, photos.c.key, keys),
        photos.c.presence == StorageState.PRESENT,
    )
    connection.execute(photos.update().where(*chosen).values(presence=StorageState.REMOVED))
