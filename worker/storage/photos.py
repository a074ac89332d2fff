"""Reads the file behind a row of the ledger."""

import hashlib
from typing import Protocol

from schemas import limits
from schemas.labels import StorageState
from schemas.settings import Settings
from worker.images.errors import Unreadable
from worker.storage.base import Gone
from worker.storage.sources import open_bucket


class ScoredFile(Protocol):
    """Any row that says where a photo lies and which bytes were scored."""

    @property
    def bucket(self) -> str: ...
    @property
    def key(self) -> str: ...
    @property
    def presence(self) -> StorageState: ...
    @property
    def sha256(self) -> str | None: ...


def stored_bytes(settings: Settings, photo: ScoredFile) -> bytes | None:
    """The bytes that `photo.sha256` names, if they are still stored. Not by version, which a restore changes."""
    if photo.presence == StorageState.ERASED:
        return None
    try:
        data = open_bucket(photo.bucket, settings).read(photo.key, None, limits.PHOTO_BYTES)
    except (Gone, Unreadable):
        return None
    return data if hashlib.sha256(data).hexdigest() == photo.sha256 else None
