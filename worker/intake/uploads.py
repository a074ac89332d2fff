"""Keeps uploaded photos, ZIP files and manifests, and enters them in the ledger.

An upload is a source of its own, named by a hash of its content, so sending it again changes nothing.
"""

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import date, datetime

import sqlalchemy as sa
from more_itertools import chunked
from sqlalchemy import Connection

from schemas import limits
from schemas.errors import BadInput, BadRows, Conflict
from schemas.labels import Fate, GroupedBy
from schemas.responses import ClaimName, UploadItem, UploadReceipt
from schemas.settings import Settings
from schemas.tables.claims import claims
from schemas.tables.ledger import manifest_rows, photos
from worker import clock
from worker.db.activity import log_activity
from worker.db.database import Database, in_values
from worker.intake.delivery import Intake, Receipt
from worker.intake.importing import Sender, import_manifest
from worker.intake.ledger import enter
from worker.intake.listed_rows import date_photos
from worker.intake.listing import MOST_FRESH, in_whole_folders
from worker.intake.manifest import ClaimManifest, ListedClaim, ListedPhoto
from worker.intake.mismatches import unmatched_rows
from worker.intake.open_rows import ANY_SOURCE
from worker.intake.places import load_places, under
from worker.intake.reading import THREADS, FileReader
from worker.intake.receipts import store_receipt
from worker.intake.setting_aside import files_aside
from worker.intake.surveys import is_manifest, parse_manifest
from worker.intake.unpacking import Contents, Files, Part, unpack
from worker.spreadsheets.dates import DateOrder
from worker.storage.base import Address, StoredFile
from worker.storage.copies import keep
from worker.storage.sources import UPLOADS, Source

SKIPPED_NAMED = 20


@dataclass(frozen=True)
class Instructions:
    """What the sender said besides the files."""

    # Every photo goes to one claim: to this one, which may be new, or to the stored one with this number.
    claim: ListedClaim | None = None
    claim_id: int | None = None
    photo_date: date | None = None
    date_order: DateOrder | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    leave_out: Collection[str] = ()


class UploadReader(FileReader):
    """Reads an upload's files. They are always kept, since they lie nowhere else."""

    def __init__(self, settings: Settings, parts: dict[str, Part]) -> None:
        super().__init__(settings)
        self.parts = parts

    def read(self, bucket: str, files: Sequence[StoredFile]) -> list[Address]:
        def store(file: StoredFile, data: bytes) -> Address:
            return Address(bucket, *file, file.version, keep(self.settings, data, file.version))

        stored: list[Address] = []
        with ThreadPoolExecutor(THREADS) as pool:
            for some in chunked(files, THREADS):
                stored += pool.map(store, some, [self.parts[file.key].read(limits.PHOTO_BYTES) for file in some])
        return stored


def receive_upload(db: Database, settings: Settings, files: Files, told: Instructions, sender: Sender) -> UploadReceipt:
    contents, began = unpack(files, told.leave_out), clock.now()
    if contents.photos and settings.broker_url and not settings.storage_url:
        raise BadInput("Uploads need CROPCLAIM_STORAGE_URL, a bucket that the workers can read.")
    manifest = manifest_of_upload(contents, told)
    if not contents.photos and not contents.tables:
        refusals = [f"{item.name}: {item.remark}" for item in contents.left_out if item.fate == Fate.REFUSED]
        raise BadRows(refusals or ["The upload holds no photo and no manifest."])

    source = _source(contents, told)
    stored = [StoredFile(source.prefix + path, sha, part.size) for path, (sha, part) in sorted(contents.photos.items())]
    reader = UploadReader(settings, {source.prefix + path: part for path, (_, part) in contents.photos.items()})
    intake = Intake(reader, source, fresh=len(stored) <= MOST_FRESH)
    aside = files_aside(manifest, stored, source.prefix)
    receipt = import_manifest(db, intake, manifest, aside.matchable, sender) if manifest else Receipt()
    stored = [file for file in stored if file.key not in aside.why]
    for key, why in aside.why.items():
        del contents.photos[path := key.removeprefix(source.prefix)]
        contents.leave_out(path, Fate.SKIPPED, why)
    if told.claim and receipt.erased:
        raise Conflict(f"Claim {told.claim.name} or its photos were erased. Give another claim or season.")
    for some in in_whole_folders(stored):
        receipt.add(enter(db, intake, some, told.claim_id))

    with db.write() as connection:
        if told.claim_id and told.photo_date:
            date_photos(connection, source, told.claim_id, told.photo_date, began)
        items = [*contents.left_out, *_photo_items(connection, source, contents, manifest, began)]
        items += [UploadItem(name=table.path, fate=Fate.MANIFEST) for table in contents.tables]
        holders = {item.claim_id for item in items if item.claim_id}
        holding = in_values(connection, claims.c.id, holders)
        connection.execute(claims.update().where(holding, claims.c.submitter.is_(None)).values(submitter=sender.name))
        ids = holders | receipt.claim_ids
        unmatched = _unmatched_items(connection, source, ids)
        upload_id = store_receipt(connection, sender.name, len(ids), items + unmatched)
        log_activity(
            connection, sender.name, "upload", f"upload #{upload_id}: {receipt.new} of {len(stored)} photos are new"
        )
        named = sa.select(*claims.c["id", "name"]).where(in_values(connection, claims.c.id, ids)).order_by(claims.c.id)
        return UploadReceipt(
            id=upload_id,
            photos=len(stored),
            new=receipt.new,
            erased=receipt.erased,
            refused=[item for item in items if item.fate == Fate.REFUSED],
            skipped=sorted(item.name for item in items if item.fate == Fate.SKIPPED)[:SKIPPED_NAMED],
            claims=[ClaimName(id=claim_id, name=name) for claim_id, name in connection.execute(named)],
            rows_without_photo=len(unmatched),
        )


def manifest_of_upload(contents: Contents, told: Instructions) -> ClaimManifest | None:
    """Reads the upload's tables, and leaves out of `contents` those that are no manifest."""
    is_for_one_claim, tables = told.claim or told.claim_id, contents.tables
    contents.tables = []
    for table in sorted(tables, key=lambda table: len(table.path)):
        if is_for_one_claim:
            contents.leave_out(table.path, Fate.SKIPPED, "The upload names its claim, so it needs no manifest.")
        elif (table.is_packed or "/" in table.path) and not is_manifest(
            table.path, table.read(table.size), told.columns
        ):
            contents.leave_out(table.path, Fate.SKIPPED, "It lists no claims and no photos.")
        else:
            contents.tables.append(table)
    if claim := told.claim:
        numbered = enumerate(contents.photos, 1)
        claim.photos = {path: ListedPhoto(path, line, told.photo_date, None, {}) for line, path in numbered}
        return ClaimManifest("upload", [claim], is_table=False)
    files = {table.path: table.read(table.size) for table in contents.tables}
    try:
        return parse_manifest(files, told.columns, told.date_order) if files else None
    except BadInput as error:
        said = error.problems if isinstance(error, BadRows) else [str(error)]
        error.tables = [path for path in files if any(text.startswith(path) for text in said)] or list(files)
        raise


def _source(contents: Contents, told: Instructions) -> Source:
    if not contents.photos:
        return ANY_SOURCE
    owner = told.claim.key if told.claim else told.claim_id
    digest = hashlib.sha256(repr((owner, sorted((path, sha) for path, (sha, _) in contents.photos.items()))).encode())
    return Source(UPLOADS, f"uploads/{digest.hexdigest()[:20]}/")


def _photo_items(
    connection: Connection, source: Source, contents: Contents, manifest: ClaimManifest | None, began: datetime
) -> Iterator[UploadItem]:
    place_at = {place.key: place for place in load_places(connection, lambda table: under(table, source))}
    made = sa.select(photos.c.key).where(under(photos, source), photos.c.received_at >= began)
    new_keys = set(connection.scalars(made))
    lists_photos = manifest and any(claim.photos for claim in manifest.claims)
    for path in sorted(contents.photos):
        if not (place := place_at.get(source.prefix + path)):
            yield UploadItem(
                name="", fate=Fate.ERASED, remark="It had been erased, so neither it nor its name is kept."
            )
            continue
        yield UploadItem(
            name=path,
            fate=Fate.NEW if place.key in new_keys else Fate.KNOWN,
            remark="No row of the manifest lists it." if lists_photos and place.tie != GroupedBy.MANIFEST else None,
            claim_id=place.claim_id,
            photo_id=place.photo_id,
        )


def _unmatched_items(connection: Connection, source: Source, claim_ids: Collection[int]) -> list[UploadItem]:
    rows = unmatched_rows(source).add_columns(manifest_rows.c.claim_id)
    return [
        UploadItem(
            name=row.photo,
            fate=Fate.UNMATCHED,
            remark=f"Line {row.line} of {row.manifest}: {row.problem}.",
            claim_id=row.claim_id,
        )
        for row in connection.execute(rows.where(in_values(connection, manifest_rows.c.claim_id, claim_ids)))
    ]
