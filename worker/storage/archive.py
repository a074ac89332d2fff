"""A ZIP file as a bucket. Members are read in place and never unpacked to disk."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import IO

from schemas import limits
from schemas.errors import BadInput
from worker.images.errors import Unreadable
from worker.storage.base import Gone, StoredFile

ENCRYPTED, UTF8_NAME = 0x1, 0x800


class Archive:
    def __init__(self, file: Path | IO[bytes], name: str) -> None:
        try:
            self.zip = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise BadInput(f"{name} is not a ZIP file, or it is cut off.") from None
        if len(self.zip.filelist) > limits.ARCHIVE_FILES:
            raise BadInput(f"{name} holds more than {limits.ARCHIVE_FILES:,} files. Split it.")
        if sum(member.file_size for member in self.zip.filelist) > limits.ARCHIVE_BYTES:
            raise BadInput(f"{name} unpacks to more than {limits.ARCHIVE_BYTES // 2**30} GB. Split it.")
        if any(member.flag_bits & ENCRYPTED for member in self.zip.filelist):
            raise BadInput(f"{name} is protected by a password. Unpack it first.")
        members: dict[str, zipfile.ZipInfo] = {}
        for member in self.zip.filelist:
            if (key := _key(member)) and not member.filename.endswith(("/", "\\")):
                if key in members and members[key].CRC != member.CRC:
                    raise BadInput(f"{name} holds two different files named {key}.")
                members[key] = member
        self.members: Mapping[str, zipfile.ZipInfo] = members

    def files(self, prefix: str) -> Iterator[StoredFile]:
        for key, member in sorted(self.members.items()):
            yield StoredFile(key, _version(member), member.file_size)

    def read(self, key: str, version: str | None, most: int) -> bytes:
        member = self.members.get(key)
        if member is None or version not in (None, _version(member)):
            raise Gone
        # zipfile inflates bzip2 and LZMA with no bound on memory, whatever size is asked for.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Unreadable("The ZIP file uses an unusual compression. Pack it again with the ordinary method.")
        try:
            with self.zip.open(member) as file:
                return file.read(most)
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise Unreadable("The ZIP file is damaged here. Send the photo again.") from None


class ArchiveBucket:
    def __init__(self, path: Path) -> None:
        self.path = path

    def files(self, prefix: str) -> Iterator[StoredFile]:
        return self._open().files(prefix)

    def read(self, key: str, version: str | None, most: int) -> bytes:
        try:
            archive = self._open()
        except (OSError, BadInput):
            raise Gone from None
        return archive.read(key, version, most)

    def _open(self) -> Archive:
        return _opened(self.path, self.path.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _opened(path: Path, _modified: int) -> Archive:
    return Archive(path, path.name)


def _version(member: zipfile.ZipInfo) -> str:
    return f"{member.file_size}-{member.CRC:08x}"


def _key(member: zipfile.ZipInfo) -> str:
    name = member.filename
    # macOS and Info-ZIP write UTF-8 without saying so, and zipfile then reads it as code page 437.
    if not member.flag_bits & UTF8_NAME and "\ufffd" not in (meant := name.encode("cp437").decode(errors="replace")):
        name = meant
    return plain_path(name)


def plain_path(name: str) -> str:
    """A relative path that cannot lead out of its folder."""
    parts = name.replace("\\", "/").replace("\0", "").split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))
