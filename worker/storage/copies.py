"""The product's own copy of each photo, named by its hash, so that evidence outlives its source."""

import hashlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from schemas import limits
from schemas.settings import Settings
from worker.storage.base import Address, Gone, StoredFile
from worker.storage.sources import S3, UPLOADS, Source, folder_source, open_bucket, open_s3, open_writable, parse_source

# Copies in CROPCLAIM_HOME are recorded under this name and not its path, so that the folder can be moved.
HOME = "home"
HASH_DIGITS = 64


def current_store(settings: Settings) -> str:
    """Where new copies are kept."""
    return settings.storage_url or HOME


def copies_in(settings: Settings, kept_in: str) -> Source:
    return _photos_under(settings.home, kept_in)


@lru_cache(maxsize=16)
def _photos_under(home: Path, kept_in: str) -> Source:
    return (folder_source(home) if kept_in == HOME else parse_source(kept_in)).below("photos")


def is_copy(settings: Settings, bucket: str, key: str) -> bool:
    """Whether a file is one of these copies. A source may hold the product's own storage."""
    name = key.rpartition("/")[2]
    if len(name) != HASH_DIGITS:
        return False
    store = copies_in(settings, current_store(settings))
    return (bucket, key) == (store.bucket, _key(store, name))


def keep(settings: Settings, data: bytes, sha256: str, sync: bool = True) -> str | None:
    """Stores a copy, and says where. A file that is empty or past the limit is no photo, and gets none."""
    if not 0 < len(data) <= limits.PHOTO_BYTES:
        return None
    store = copies_in(settings, kept_in := current_store(settings))
    bucket, key = open_writable(store.bucket, settings), _key(store, sha256)
    # Asking a bucket first would cost as much as writing again.
    if store.is_remote or not (found := bucket.head(key)) or found.size != len(data):
        bucket.put(key, data, sync)
    return kept_in


def discard(settings: Settings, kept_in: str, sha256: str) -> None:
    store = copies_in(settings, kept_in)
    open_writable(store.bucket, settings).erase(_key(store, sha256))


def erase_original(settings: Settings, address: Address) -> None:
    """Deletes the file that was received. A later file at its path is another photo, and stays."""
    bucket = open_writable(address.bucket, settings)
    bucket.erase(address.key, address.version)
    if address.sha256 and (now_there := bucket.head(address.key)):
        with suppress(Gone):
            _checked(bucket.read(address.key, now_there.version, limits.PHOTO_BYTES + 1), address)
            bucket.erase(address.key, now_there.version)


def read_and_keep(settings: Settings, bucket: str, file: StoredFile, sync: bool) -> Address:
    """Hashes a new file. Unless `keep_photos` is off, keeps a copy, or the id that a versioned bucket gives."""
    data, version_id = _read(settings, Address(bucket, *file))
    sha256 = hashlib.sha256(data).hexdigest()
    kept_in = keep(settings, data, sha256, sync) if settings.keep_photos and not version_id else None
    return Address(bucket, *file, sha256, kept_in, version_id)


def read_photo(settings: Settings, address: Address) -> bytes:
    """A photo's very bytes: from its copy, or else from where it lay. Raises `Gone` if neither has them."""
    if address.kept_in and address.sha256:
        store = copies_in(settings, address.kept_in)
        with suppress(Gone):
            copy = open_bucket(store.bucket, settings).read(_key(store, address.sha256), None, limits.PHOTO_BYTES)
            return _checked(copy, address)
    return _checked(_read(settings, address)[0], address)


def _read(settings: Settings, address: Address) -> tuple[bytes, str | None]:
    if address.bucket == UPLOADS:
        raise Gone("The uploaded file is no longer in storage.")
    # Once the hash is known it is the check. A restore from a backup changes the version.
    version, most = None if address.sha256 else address.version, limits.PHOTO_BYTES + 1
    if not address.bucket.startswith(S3):
        return open_bucket(address.bucket, settings).read(address.key, version, most), None
    return open_s3(address.bucket, settings).read_versioned(address.key, version, most, address.version_id)


def _checked(data: bytes, address: Address) -> bytes:
    if address.sha256 and hashlib.sha256(data).hexdigest() != address.sha256:
        raise Gone
    return data


def _key(store: Source, sha256: str) -> str:
    return f"{store.prefix}{sha256[:2]}/{sha256}"
