"""What every kind of bucket offers."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from schemas.errors import CropclaimError


class StoredFile(NamedTuple):
    key: str
    version: str
    size: int


class Address(NamedTuple):
    """Where a photo's bytes can be had: at the place where they lay, and in the product's own copy."""

    bucket: str
    key: str
    version: str
    size: int
    # Known once the file has been read. With it the file is checked by its bytes, and `version` may have changed.
    sha256: str | None = None
    kept_in: str | None = None
    version_id: str | None = None


class Gone(CropclaimError):
    """This version of the file cannot be had, and waiting will not help."""

    def __init__(self, why: str = "The file was removed or replaced before it could be read.") -> None:
        super().__init__(why)


class Bucket(Protocol):
    def files(self, prefix: str) -> Iterator[StoredFile]: ...

    def read(self, key: str, version: str | None, most: int) -> bytes:
        """The first `most` bytes of that version, or of whichever is there if `version` is None."""


class WritableBucket(Bucket, Protocol):
    def head(self, key: str) -> StoredFile | None: ...

    def put(self, key: str, data: bytes, sync: bool = True) -> None:
        """Without `sync`, the caller sees to it that a local file reaches the disk."""

    def erase(self, key: str, version: str | None = None) -> None: ...

    def remove_if_empty(self, prefix: str) -> bool: ...
