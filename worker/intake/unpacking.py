"""Sorts an upload's files into photos, tables and the rest. A file that cannot be taken holds up no other."""

import hashlib
import posixpath
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import IO

from schemas import limits
from schemas.errors import BadInput, TooLarge
from schemas.labels import Fate
from schemas.responses import UploadItem
from worker.images.errors import Unreadable
from worker.storage.archive import PIECE, Archive, join_parts, plain_path
from worker.storage.names import PHOTO_SIGNATURE, is_litter, is_photo_name, is_table_name

LONGEST_PATH, LONGEST_NAME = 600, 245
Files = Sequence[tuple[str, IO[bytes]]]


@dataclass(frozen=True)
class Part:
    path: str
    size: int
    read: Callable[[int], bytes]
    is_packed: bool = False


@dataclass
class Contents:
    # Each photo and its hash, by the path that it will be stored under.
    photos: dict[str, tuple[str, Part]] = field(default_factory=dict)
    tables: list[Part] = field(default_factory=list)
    left_out: list[UploadItem] = field(default_factory=list)

    def leave_out(self, path: str, fate: Fate, why: str) -> None:
        self.left_out.append(UploadItem(name=path[:LONGEST_PATH], fate=fate, remark=why))


def unpack(files: Files, unwanted: Collection[str] = ()) -> Contents:
    contents = Contents()
    parts = [part for part in _parts(files, contents) if not is_litter(part.path)]
    if len(parts) > limits.UPLOAD_FILES or sum(part.size for part in parts) > 2 * limits.UPLOAD_BYTES:
        raise TooLarge(
            f"An upload may hold {limits.UPLOAD_FILES:,} files and {2 * limits.UPLOAD_BYTES // 2**30} GB. Split it."
        )
    for part in parts:
        try:
            if part.path in unwanted:
                contents.leave_out(part.path, Fate.SKIPPED, "The sender chose to leave it out.")
            elif is_table_name(part.path):
                contents.tables.append(_read_table(part))
            elif is_photo_name(part.path) or PHOTO_SIGNATURE.match(part.read(16)):
                _add_photo(contents, part)
            else:
                contents.leave_out(part.path, Fate.SKIPPED, "It is neither a photo nor a manifest.")
        except (BadInput, Unreadable) as error:
            contents.leave_out(part.path, Fate.REFUSED, str(error))
    return contents


def _parts(files: Files, contents: Contents) -> Iterator[Part]:
    def read(file: IO[bytes], most: int) -> bytes:
        file.seek(0)
        return file.read(most)

    archives = []
    for name, file in files:
        if not name.lower().endswith(".zip") and not PIECE.fullmatch(name):
            yield Part(plain_path(name) or "photo", file.seek(0, 2), partial(read, file))
            continue
        try:
            archives.append(Archive(file, plain_path(name)))
        except BadInput as error:
            contents.leave_out(plain_path(name), Fate.REFUSED, str(error))
    downloads = join_parts(archives)
    for archive in downloads:
        # Two ZIP files with the same folder names must not merge their claims.
        folder = f"{archive.name[:-4]}/" if len(downloads) > 1 else ""
        for member in archive.files(""):
            yield Part(folder + member.key, member.size, partial(archive.read, member.key, None), is_packed=True)


def _read_table(part: Part) -> Part:
    data = part.read(limits.TABLE_BYTES + 1)
    return Part(part.path, part.size, lambda _: data, part.is_packed)


def _add_photo(contents: Contents, part: Part) -> None:
    if part.size > limits.PHOTO_BYTES:
        raise TooLarge(f"It is larger than {limits.PHOTO_BYTES // limits.MB} MB.")
    if len(part.path.encode()) > LONGEST_PATH or any(len(n.encode()) > LONGEST_NAME for n in part.path.split("/")):
        raise BadInput("Its name is too long.")
    sha, path = hashlib.sha256(part.read(limits.PHOTO_BYTES)).hexdigest(), part.path
    # Phones call every picked photo image.jpg.
    if path in contents.photos and contents.photos[path][0] != sha:
        path = f"-{sha[:8]}".join(posixpath.splitext(path))
    contents.photos[path] = (sha, part)
