"""Reads one member of a ZIP file: its name in any form, and its bytes under any usual compression."""

import bz2
import copy
import lzma
import struct
import zipfile
import zlib
from functools import partial
from typing import IO

from inflate64 import Inflater

from schemas import limits

# Windows uses it for large archives, and 7-Zip offers it.
DEFLATE64 = 9
METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, DEFLATE64, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
UTF8_NAME, UNICODE_PATH = 0x800, 0x7075
# Deflate64 makes at most about 30 MB of this much.
STEP_BYTES = 1024
DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    ValueError,
    NotImplementedError,
    OverflowError,
)


def name_of(member: zipfile.ZipInfo) -> str:
    if member.flag_bits & UTF8_NAME:
        return member.orig_filename
    raw, extra = member.orig_filename.encode("cp437"), member.extra
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        # WinZip, WinRAR and Info-ZIP put the real name here, with a checksum of the plain one.
        if kind == UNICODE_PATH and extra[4:9] == struct.pack("<BI", 1, zlib.crc32(raw)) and size > 5:
            return extra[9 : 4 + size].decode(errors="replace")
        extra = extra[4 + size :]
    # macOS and Info-ZIP write UTF-8 without saying so, and zipfile then reads it as code page 437.
    return meant if "\ufffd" not in (meant := raw.decode(errors="replace")) else member.orig_filename


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, most: int) -> bytes:
    """Up to `most` bytes. Raises one of `DAMAGE`."""
    if member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(member) as file:
            return file.read(most)
    # zipfile lacks Deflate64, and inflates bzip2 and LZMA with no bound on memory. So it only hands over the bytes.
    packed = copy.copy(member)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, member.compress_size
    del packed.CRC
    with archive.open(packed) as file:
        data = _unpacked(file, member, min(most, member.file_size))
    has_ended = len(data) < most or most >= member.file_size
    if has_ended and zlib.crc32(data) != member.CRC:
        raise zipfile.BadZipFile
    return data


def _unpacked(file: IO[bytes], member: zipfile.ZipInfo, most: int) -> bytes:
    if member.compress_type == zipfile.ZIP_BZIP2:
        return bz2.BZ2File(file).read(most)
    data = bytearray()
    if member.compress_type == zipfile.ZIP_LZMA:
        # After a version and a length come the settings with which a .lzma file starts, before its size.
        settings = file.read(9)[4:]
        unpacker = lzma.LZMADecompressor(lzma.FORMAT_ALONE, memlimit=1536 * limits.MB)
        unpacker.decompress(settings + b"\xff" * 8)
        unpack = partial(unpacker.decompress, max_length=most)
    else:
        unpack = Inflater().inflate
    while len(data) < most and (step := file.read(STEP_BYTES)):
        data += unpack(step)
    return bytes(data[:most])
