"""A source is a bucket and a prefix. However a user spells one, the same file gets the same key."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from schemas.errors import BadInput, NotFound
from schemas.settings import Settings
from worker.storage.archive import IS_PIECE, PIECE, ArchiveBucket, first_part
from worker.storage.base import Bucket, WritableBucket
from worker.storage.folder import FolderBucket, key_of, path_of

if TYPE_CHECKING:
    from worker.storage.s3 import S3Bucket

FOLDER, ZIP, S3 = "file://", "zip://", "s3://"
# Not a real bucket: an uploaded photo lies only in the product's own copy.
UPLOADS = "upload://"


@dataclass(frozen=True)
class Source:
    bucket: str
    prefix: str  # Empty, or ends in a slash.

    def __str__(self) -> str:
        return address(self.bucket, self.prefix).rstrip("/") or "/"

    @property
    def is_remote(self) -> bool:
        return self.bucket.startswith(S3)

    def holds(self, bucket: str, key: str) -> bool:
        return bucket == self.bucket and key.startswith(self.prefix)

    def below(self, folder: str) -> "Source":
        return Source(self.bucket, f"{self.prefix}{folder}/")


def address(bucket: str, key: str) -> str:
    return key if bucket in (FOLDER, UPLOADS) else f"{bucket.removeprefix(ZIP)}/{key}"


def parse_source(written: str) -> Source:
    if written.lower().startswith(S3):
        name, _, prefix = written[len(S3) :].partition("/")
        if not name:
            raise BadInput(f"{written} names no bucket. Write s3://bucket/prefix.")
        return Source(S3 + name, f"{prefix.strip('/')}/".lstrip("/"))
    if "://" in written or not written:
        raise BadInput(f"{written!r} is not a folder, a ZIP file or an s3:// address.")
    path = Path(written).expanduser().resolve()
    if path.is_dir():
        return folder_source(path)
    if not path.exists():
        raise NotFound(f"There is no folder or file {written}.")
    if PIECE.fullmatch(path.name):
        raise BadInput(f"{path.name} {IS_PIECE}")
    if path.suffix.lower() != ".zip":
        raise BadInput(f"{written} is a file. Give the folder that holds the photos, or a ZIP of them.")
    return Source(ZIP + key_of(first_part(path)), "")


def folder_source(path: Path) -> Source:
    return Source(FOLDER, key_of(path).rstrip("/") + "/")


def own_storage(settings: Settings) -> Source:
    """Where the product keeps its copies of photos, and bundles."""
    return parse_source(settings.storage_url) if settings.storage_url else folder_source(settings.home)


def open_bucket(name: str, settings: Settings) -> Bucket:
    return ArchiveBucket(path_of(name.removeprefix(ZIP))) if name.startswith(ZIP) else open_writable(name, settings)


def open_writable(name: str, settings: Settings) -> WritableBucket:
    if name == FOLDER:
        return FolderBucket()
    if name.startswith(ZIP):
        raise BadInput(f"Cannot change the ZIP file {name.removeprefix(ZIP)}.")
    return open_s3(name, settings)


def open_s3(name: str, settings: Settings) -> "S3Bucket":
    # Imported here so that runs on folders do not wait for boto3.
    from worker.storage.s3 import S3Bucket

    return S3Bucket(name.removeprefix(S3), settings.s3_endpoint_url)


def create_buckets(settings: Settings) -> None:
    """Makes the buckets that the settings name, where they are missing."""
    for written in (settings.storage_url or "", *settings.watch):
        if written.startswith(S3):
            open_s3(parse_source(written).bucket, settings).create_if_missing()
