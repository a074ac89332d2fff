"""Stores uploaded photos, ZIP files and manifests, and enters them in the ledger.

An upload is kept in a folder named by a hash of its content, so sending it again changes nothing.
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
from schemas.errors import BadInput, TooLarge
from schemas.responses import ClaimName, UploadReceipt
from schemas.settings import Settings
from schemas.tables.claims import claims
from schemas.tables.ledger import photos
from worker.db.activity import log_activity
from worker.db.database import Database
from worker.intake.importing import import_manifest, mismatches
from worker.intake.ledger import enter
from worker.intake.listing import KEYS_A_QUERY, MOST_FRESH, in_source
from worker.intake.manifest import ClaimManifest, ListedClaim, ListedPhoto
from worker.intake.surveys import parse_manifest
from worker.spreadsheets.dates import DateOrder
from worker.storage.archive import Archive, plain_path
from worker.storage.base import StoredFile
from worker.storage.names import PHOTO_SIGNATURE, is_litter, is_photo_name
from worker.storage.sources import open_writable, own_storage

LONGEST_PATH, LONGEST_NAME = 600, 255


@dataclass(frozen=True)
class Part:
    path: str
    size: int
    read: Callable[[int], bytes]


def receive_upload(
    db: Database,
    settings: Settings,
    files: Sequence[tuple[str, IO[bytes]]],
    claim: ListedClaim | None,
    order: DateOrder | None,
    author: str,
) -> UploadReceipt:
    if settings.broker_url and not settings.storage_url:
        raise BadInput("Uploads need CROPCLAIM_STORAGE_URL, a bucket that the workers can read.")
    parts = [part for part in _parts(files) if not is_litter(part.path)]
    tables = [part for part in parts if part.path.lower().endswith((".csv", ".xlsx")) and not claim]
    pictures = [part for part in parts if is_photo_name(part.path) or PHOTO_SIGNATURE.match(part.read(16))]
    if not pictures:
        raise BadInput("The upload holds no photo.")
    contents = _hashed(pictures)
    manifest = None
    if claim:
        claim.photos = {path: ListedPhoto(path, line, None, None, {}) for line, path in enumerate(contents, 1)}
        manifest = ClaimManifest("upload", [claim])
    elif tables:
        manifest = parse_manifest(
            {t.path: t.read(limits.TABLE_BYTES + 1) for t in sorted(tables, key=lambda t: len(t.path))}, {}, order
        )

    owner = claim and (claim.name, claim.season)
    digest = hashlib.sha256(repr((owner, sorted((path, sha) for path, (sha, _) in contents.items()))).encode())
    source = own_storage(settings).below(f"uploads/{digest.hexdigest()[:20]}")
    bucket = open_writable(source.bucket, settings)

    def store(path: str, data: bytes) -> StoredFile:
        if not bucket.head(source.prefix + path):
            bucket.put(source.prefix + path, data)
        stored = bucket.head(source.prefix + path)
        assert stored is not None
        return stored

    stored: list[StoredFile] = []
    with ThreadPoolExecutor(8) as pool:
        for paths in chunked(contents, 8):
            stored += pool.map(store, paths, [contents[path][1].read(limits.PHOTO_BYTES) for path in paths])
    if manifest:
        import_manifest(db, source, manifest)
    new = sum(enter(db, source, some, fresh=len(stored) <= MOST_FRESH) for some in chunked(stored, KEYS_A_QUERY))
    with db.write() as connection:
        holding = claims.c.id.in_(sa.select(photos.c.claim_id).where(in_source(source)))
        connection.execute(claims.update().where(holding, claims.c.submitter.is_(None)).values(submitter=author))
        log_activity(connection, author, "upload", f"{len(stored)} photos, {new} new")
        named = connection.execute(sa.select(*claims.c["id", "name"]).where(holding).order_by(claims.c.id))
        return UploadReceipt(
            photos=len(stored),
            new=new,
            skipped=sorted(part.path for part in set(parts) - {*pictures, *tables})[:20],
            claims=[ClaimName(id=claim_id, name=name) for claim_id, name in named],
            rows_without_photo=mismatches(connection, source, manifest).rows_without_photo if manifest else 0,
        )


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
