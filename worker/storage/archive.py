"""A ZIP file as a bucket. Members are read in place and never unpacked to disk."""

import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import IO, NamedTuple

from more_itertools import map_reduce

from schemas import limits
from schemas.errors import BadInput
from worker.images.errors import Unreadable
from worker.storage.base import Gone, StoredFile
from worker.storage.names import as_namesake
from worker.storage.zip_members import DAMAGE, METHODS, name_of, read_member

ENCRYPTED = 0x1
END_RECORD, LONGEST_END = b"PK\5\6", 2**16 + 22
# Google Drive writes Photos-20260414T080000Z-1-001.zip, and others photos.part2.zip or "photos (2 of 3).zip".
SURE_PART = re.compile(
    r"(.*\d{8}T\d{6}Z(?:-\d+)?)-\d{3}\.zip|(.*?)[ ._(-]+(?:part[ _-]?\d+|\d+[ _]?of[ _]?\d+)\)?\.zip", re.I
)
NUMBERED = re.compile(r"(.*)-\d{3}\.zip", re.IGNORECASE)
PIECE = re.compile(r".*\.(zip\.\d{3}|z\d\d)", re.IGNORECASE)
IS_PIECE = "is one piece of a split ZIP file. Unpack the whole with 7-Zip or WinRAR, and give the folder."


class Member(NamedTuple):
    archive: zipfile.ZipFile
    info: zipfile.ZipInfo

    @property
    def version(self) -> str:
        return f"{self.info.file_size}-{self.info.CRC:08x}"


class Archive:
    def __init__(self, file: Path | IO[bytes], name: str) -> None:
        self.name = name
        opened = _opened_zip(file, name)
        listed = (Member(opened, info) for info in opened.filelist if not name_of(info).endswith(("/", "\\")))
        self.members: dict[str, Member] = {}
        for key, same in map_reduce(listed, lambda member: plain_path(name_of(member.info))).items():
            # ODK Central writes two submissions' image.jpg under the one name.
            distinct = {member.info.CRC: member for member in same} if key else {}
            self.members |= {
                key if len(distinct) == 1 else as_namesake(key, f"{crc:08x}"): one for crc, one in distinct.items()
            }

    def files(self, prefix: str) -> Iterator[StoredFile]:
        for key, member in sorted(self.members.items(), key=lambda item: item[0]):
            yield StoredFile(key, member.version, member.info.file_size)

    def read(self, key: str, version: str | None, most: int) -> bytes:
        member = self.members.get(key)
        if member is None or version not in (None, member.version):
            raise Gone
        try:
            return read_member(*member, most)
        except DAMAGE:
            raise Unreadable("The ZIP file is damaged here. Send the photo again.") from None


def join_parts(archives: Sequence[Archive]) -> list[Archive]:
    """Makes one archive of the parts of each download, between which a claim's folder may be divided."""
    joined = []
    for download, parts in map_reduce(archives, lambda archive: download_of(archive.name)).items():
        keys = [key for part in parts for key in part.members]
        # farmer-001.zip and farmer-002.zip, each with one DCIM folder, are two claims and no download.
        has_many_folders = len(set(map(posixpath.dirname, keys))) > 1
        if download and len(set(keys)) == len(keys) and (has_many_folders or SURE_PART.fullmatch(parts[0].name)):
            for part in parts[1:]:
                parts[0].members |= part.members
            del parts[1:]
        joined += parts
    return joined


def download_of(name: str) -> str | None:
    """The download that a file's name says it is a part of."""
    found = SURE_PART.fullmatch(name) or NUMBERED.fullmatch(name)
    return next(filter(None, found.groups()), None) if found else None


def first_part(path: Path) -> Path:
    """The ZIP file that stands for the download which this one is a part of, or else this one."""
    parts = _parts_beside(path)
    return parts[0] if len(parts) > 1 and len(join_parts([Archive(part, part.name) for part in parts])) == 1 else path


def open_archive(path: Path) -> Archive:
    """A ZIP file, with the later parts of its download."""
    return _opened(path, path.stat().st_mtime_ns, path.parent.stat().st_mtime_ns if download_of(path.name) else 0)


class ArchiveBucket:
    def __init__(self, path: Path) -> None:
        self.path = path

    def files(self, prefix: str) -> Iterator[StoredFile]:
        return open_archive(self.path).files(prefix)

    def read(self, key: str, version: str | None, most: int) -> bytes:
        try:
            archive = open_archive(self.path)
        except (OSError, BadInput):
            raise Gone from None
        return archive.read(key, version, most)


@lru_cache(maxsize=4)
def _opened(path: Path, *_modified: int) -> Archive:
    parts = _parts_beside(path)
    return join_parts([Archive(part, part.name) for part in (parts if parts[0] == path else [path])])[0]


def _parts_beside(path: Path) -> list[Path]:
    download = download_of(path.name)
    return (
        sorted(other for other in path.parent.iterdir() if download_of(other.name) == download) if download else [path]
    )


def _opened_zip(file: Path | IO[bytes], name: str) -> zipfile.ZipFile:
    if PIECE.fullmatch(name) or _spans_files(file):
        raise BadInput(f"{name} {IS_PIECE}")
    try:
        opened = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        raise BadInput(f"{name} is not a ZIP file, or it is cut off.") from None
    if len(opened.filelist) > limits.ARCHIVE_FILES:
        raise BadInput(f"{name} holds more than {limits.ARCHIVE_FILES:,} files. Split it.")
    if sum(member.file_size for member in opened.filelist) > limits.ARCHIVE_BYTES:
        raise BadInput(f"{name} unpacks to more than {limits.ARCHIVE_BYTES // 2**30} GB. Split it.")
    if any(member.flag_bits & ENCRYPTED for member in opened.filelist):
        raise BadInput(f"{name} is protected by a password. Unpack it first.")
    if any(member.compress_type not in METHODS for member in opened.filelist):
        raise BadInput(f"{name} uses an unusual compression. Unpack it first, or pack it again with Deflate.")
    return opened


def _spans_files(file: Path | IO[bytes]) -> bool:
    """Whether it is the last of photos.z01 and photos.zip, which zipfile would list and then misread."""
    with file.open("rb") if isinstance(file, Path) else nullcontext(file) as opened:
        opened.seek(max(0, opened.seek(0, 2) - LONGEST_END))
        _, found, record = opened.read().rpartition(END_RECORD)
    # All ones sends a reader to the larger record of a ZIP64 file.
    return bool(found) and record[:2] not in (b"\0\0", b"\xff\xff", b"")


def plain_path(name: str) -> str:
    """A relative path that cannot lead out of its folder."""
    parts = name.replace("\\", "/").replace("\0", "").split("/")
    return "/".join(part for part in parts if part not in ("", ".", ".."))
