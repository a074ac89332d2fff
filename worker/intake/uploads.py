"""Keeps uploaded photos, ZIP files and manifests, and enters them in the ledger.

An upload is a source of its own, named by a hash of its content, so sending it again changes nothing.
"""

import hashlib
import posixpath
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import IO

import sqlalchemy as sa
from more_itertools import chunked

from schemas import limits
from schemas.errors import BadInput, Conflict, TooLarge
from schemas.responses import ClaimName, UploadReceipt
from schemas.settings import Settings
from schemas.tables.claims import claims
from schemas.tables.ledger import manifest_rows
from worker.db.activity import log_activity
from worker.db.database import Database, count, in_values
from worker.intake.delivery import Intake, Receipt
from worker.intake.importing import Sender, import_manifest
from worker.intake.ledger import enter
from worker.intake.listing import MOST_FRESH, in_whole_folders
from worker.intake.manifest import ClaimManifest, ListedClaim, ListedPhoto
from worker.intake.mismatches import unmatched_rows
from worker.intake.open_rows import ANY_SOURCE
from worker.intake.places import load_places, under
from worker.intake.reading import THREADS, FileReader
from worker.intake.surveys import parse_manifest
from worker.spreadsheets.dates import DateOrder
from worker.storage.archive import Archive, plain_path
from worker.storage.base import Address, StoredFile
from worker.storage.copies import keep
from worker.storage.names import PHOTO_SIGNATURE, is_litter, is_photo_name
from worker.storage.sources import UPLOADS, Source

LONGEST_PATH, LONGEST_NAME = 600, 255


@dataclass(frozen=True)
class Part:
    path: str
    size: int
    read: Callable[[int], bytes]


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


def receive_upload(
    db: Database,
    settings: Settings,
    files: Sequence[tuple[str, IO[bytes]]],
    claim: ListedClaim | None,
    order: DateOrder | None,
    sender: Sender,
) -> UploadReceipt:
    parts = [part for part in _parts(files) if not is_litter(part.path)]
    tables = [part for part in parts if part.path.lower().endswith((".csv", ".xlsx")) and not claim]
    pictures = [part for part in parts if is_photo_name(part.path) or PHOTO_SIGNATURE.match(part.read(16))]
    if not pictures and not tables:
        raise BadInput("The upload holds no photo and no manifest.")
    if pictures and settings.broker_url and not settings.storage_url:
        raise BadInput("Uploads need CROPCLAIM_STORAGE_URL, a bucket that the workers can read.")
    contents = _hashed(pictures)
    manifest = _manifest(claim, list(contents), tables, order)

    owner = claim and claim.key
    digest = hashlib.sha256(repr((owner, sorted((path, sha) for path, (sha, _) in contents.items()))).encode())
    source = Source(UPLOADS, f"uploads/{digest.hexdigest()[:20]}/") if contents else ANY_SOURCE
    stored = [StoredFile(source.prefix + path, sha, part.size) for path, (sha, part) in sorted(contents.items())]
    reader = UploadReader(settings, {source.prefix + path: part for path, (_, part) in contents.items()})
    intake = Intake(reader, source, fresh=len(stored) <= MOST_FRESH)
    receipt = import_manifest(db, intake, manifest, stored, sender) if manifest else Receipt()
    if claim and receipt.erased:
        raise Conflict(f"Claim {claim.name} or its photos were erased. Give another claim or season.")
    for some in in_whole_folders(stored):
        receipt.add(enter(db, intake, some))

    with db.write() as connection:
        holders = {place.claim_id for place in load_places(connection, lambda table: under(table, source))}
        holding = in_values(connection, claims.c.id, holders)
        connection.execute(claims.update().where(holding, claims.c.submitter.is_(None)).values(submitter=sender.name))
        log_activity(connection, sender.name, "upload", f"{len(stored)} photos, {receipt.new} new")
        ids = holders | receipt.claim_ids
        named = sa.select(*claims.c["id", "name"]).where(in_values(connection, claims.c.id, ids)).order_by(claims.c.id)
        open_rows = unmatched_rows(source).where(in_values(connection, manifest_rows.c.claim_id, ids))
        return UploadReceipt(
            photos=len(stored),
            new=receipt.new,
            erased=receipt.erased,
            skipped=sorted(part.path for part in set(parts) - {*pictures, *tables})[:20],
            claims=[ClaimName(id=claim_id, name=name) for claim_id, name in connection.execute(named)],
            rows_without_photo=count(connection, open_rows),
        )


def _manifest(
    claim: ListedClaim | None, paths: list[str], tables: list[Part], order: DateOrder | None
) -> ClaimManifest | None:
    if claim:
        claim.photos = {path: ListedPhoto(path, line, None, None, {}) for line, path in enumerate(paths, 1)}
        return ClaimManifest("upload", [claim], is_table=False)
    if not tables:
        return None
    outermost_first = sorted(tables, key=lambda table: len(table.path))
    return parse_manifest({table.path: table.read(limits.TABLE_BYTES + 1) for table in outermost_first}, {}, order)


def _parts(files: Sequence[tuple[str, IO[bytes]]]) -> list[Part]:
    def read(file: IO[bytes], most: int) -> bytes:
        file.seek(0)
        return file.read(most)

    def unpacked() -> Iterator[Part]:
        zips = sum(name.lower().endswith(".zip") for name, _ in files)
        for name, file in files:
            if not name.lower().endswith(".zip"):
                yield Part(plain_path(name) or "photo", file.seek(0, 2), partial(read, file))
                continue
            # Two ZIP files with the same folder names must not merge their claims.
            archive, folder = Archive(file, name), f"{plain_path(name)[:-4]}/" if zips > 1 else ""
            yield from (Part(folder + m.key, m.size, partial(archive.read, m.key, None)) for m in archive.files(""))

    parts = list(unpacked())
    if len(parts) > limits.UPLOAD_FILES or sum(part.size for part in parts) > 2 * limits.UPLOAD_BYTES:
        raise TooLarge(
            f"An upload may hold {limits.UPLOAD_FILES:,} files and {2 * limits.UPLOAD_BYTES // 2**30} GB. Split it."
        )
    return parts


def _hashed(pictures: Sequence[Part]) -> dict[str, tuple[str, Part]]:
    """Each picture and its hash, by the path that it will be stored under."""
    contents: dict[str, tuple[str, Part]] = {}
    for part in pictures:
        if part.size > limits.PHOTO_BYTES:
            raise TooLarge(f"{part.path} is larger than {limits.PHOTO_BYTES // limits.MB} MB. Nothing was stored.")
        if len(part.path.encode()) > LONGEST_PATH or any(
            len(n.encode()) > LONGEST_NAME - 10 for n in part.path.split("/")
        ):
            raise BadInput(f"The name {part.path[:80]}... is too long. Nothing was stored.")
        sha, path = hashlib.sha256(part.read(limits.PHOTO_BYTES)).hexdigest(), part.path
        # Phones call every picked photo image.jpg.
        if path in contents and contents[path][0] != sha:
            path = f"-{sha[:8]}".join(posixpath.splitext(path))
        contents[path] = (sha, part)
    return contents
