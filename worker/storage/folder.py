"""This machine's file system as one bucket, keyed by absolute path."""

import os
import re
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from schemas.errors import BadInput
from worker.storage.base import Gone, StoredFile
from worker.storage.names import is_litter

# A name that is not UTF-8 reaches Python as lone surrogates, which no database stores.
TO_KEY = {0xDC00 + byte: 0x10FE00 + byte for byte in range(128, 256)}
TO_PATH = {key: surrogate for surrogate, key in TO_KEY.items()}
FILE_MANAGERS_OWN = re.compile(r"\.DS_Store|Thumbs\.db|desktop\.ini|\._.*", re.IGNORECASE)


def key_of(path: Path | str) -> str:
    return os.fspath(path).translate(TO_KEY)


def path_of(key: str) -> Path:
    return Path(key.translate(TO_PATH))


def _version(status: os.stat_result) -> str:
    return f"{status.st_size}-{status.st_mtime_ns}"


class FolderBucket:
    def files(self, prefix: str) -> Iterator[StoredFile]:
        def refuse(error: OSError) -> None:
            raise BadInput(f"Cannot list {error.filename}: {error.strerror}.")

        seen = set()
        for parent, folders, names in os.walk(path_of(prefix), onerror=refuse, followlinks=True):
            # Links may lead in a circle.
            seen.add(os.path.realpath(parent))
            folders[:] = sorted(
                f for f in folders if not is_litter(f) and os.path.realpath(f"{parent}/{f}") not in seen
            )
            for name in sorted(names):
                key = key_of(f"{parent.rstrip('/')}/{name}")
                # A broken link is still a file that somebody sent, and must be accounted for.
                yield self.head(key) or StoredFile(key, "missing", 1)

    def head(self, key: str) -> StoredFile | None:
        try:
            status = os.stat(key.translate(TO_PATH))  # noqa: PTH116 (a Path for each of a million files is slow)
        except OSError:
            return None
        return StoredFile(key, _version(status), status.st_size) if stat.S_ISREG(status.st_mode) else None

    def read(self, key: str, version: str | None, most: int) -> bytes:
        if not (found := self.head(key)):
            raise Gone
        try:
            with open(key.translate(TO_PATH), "rb") as file:  # noqa: PTH123
                data = file.read(min(most, found.size))
                if version not in (None, _version(os.fstat(file.fileno()))):
                    raise Gone
        except OSError as error:
            raise Gone(f"The file cannot be read: {error.strerror}.") from None
        return data

    def put(self, key: str, data: bytes, sync: bool = True) -> None:
        path = path_of(key)
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
        try:
            with open(descriptor, "wb") as file:  # noqa: PTH123 (a descriptor)
                file.write(data)
                if sync:
                    file.flush()
                    os.fsync(descriptor)
            os.replace(draft, path)  # noqa: PTH105
        except OSError:
            Path(draft).unlink(missing_ok=True)
            raise

    def erase(self, key: str, version: str | None = None) -> None:
        if version is None or ((found := self.head(key)) and found.version == version):
            path_of(key).unlink(missing_ok=True)

    def remove_if_empty(self, prefix: str) -> bool:
        folder = path_of(prefix)
        with suppress(OSError):
            if all(FILE_MANAGERS_OWN.fullmatch(entry.name) for entry in folder.iterdir()):
                for entry in folder.iterdir():
                    entry.unlink()
                folder.rmdir()
        return not folder.exists()
