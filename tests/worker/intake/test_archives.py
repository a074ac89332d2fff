"""ZIP files as Windows, macOS, 7-Zip and download pages write them."""

import io
import struct
import unicodedata
import zipfile
import zlib
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from inflate64 import Deflater

from schemas import limits
from schemas.errors import BadInput
from tests.support.ledger import Ledger
from tests.support.pictures import zipped
from tests.support.sending import PHOTOS, import_files
from worker.images.errors import Unreadable
from worker.storage.archive import Archive
from worker.storage.zip_members import DEFLATE64, METHODS, UNICODE_PATH


@pytest.fixture
def send(product, tmp_path):
    ledger = Ledger(product.db, product.settings)
    return lambda files, *arguments: import_files(ledger, tmp_path / "in", files, *arguments)


def packed_with(method, data):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as packed:
        if method == DEFLATE64:
            deflater = Deflater()
            packed.writestr("C1/a.jpg", deflater.deflate(data) + deflater.flush())
            (member,) = packed.filelist
            member.compress_type, member.CRC, member.file_size = method, zlib.crc32(data), len(data)
        else:
            packed.writestr("C1/a.jpg", data, method)
    return file.getvalue()


@pytest.mark.parametrize("method", METHODS)
def test_each_usual_compression(send, method):
    assert send({"x.zip": packed_with(method, PHOTOS[1])}, "x.zip") == {"C1": {1}}


def test_a_top_folder_around_the_claims_of_a_manifest(send):
    archive = zipped({"April/C1/a.jpg": PHOTOS[1], "April/C2/a.jpg": PHOTOS[2]})
    assert send({"x.zip": archive, "m.csv": b"claim,crop\nC1,bean\nC2,bean\n"}, "x.zip", "m.csv") == {
        "C1": {1},
        "C2": {2},
    }


@pytest.mark.parametrize(("stored", "listed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_a_name_in_another_unicode_form(send, stored, listed):
    archive = zipped({unicodedata.normalize(stored, "Zoé.jpg"): PHOTOS[1]})
    table = unicodedata.normalize(listed, "claim,photo\nC1,Zoé.jpg\n").encode()
    assert send({"x.zip": archive, "m.csv": table}, "x.zip", "m.csv") == {"C1": {1}}


def test_a_name_in_the_unicode_field(send):
    member, name = zipfile.ZipInfo("___/a.jpg"), "ጤፍ/a.jpg".encode()
    member.extra = struct.pack("<HHBI", UNICODE_PATH, 5 + len(name), 1, zlib.crc32(b"___/a.jpg")) + name
    assert send({"x.zip": zipped({member: PHOTOS[1]})}, "x.zip") == {"ጤፍ": {1}}


def test_a_claim_divided_between_the_parts_of_a_download_is_one_claim(send):
    first, second = (f"Claims-20260414T080000Z-1-00{number}.zip" for number in (1, 2))
    files = {first: zipped({"C1/a.jpg": PHOTOS[1]}), second: zipped({"C1/b.jpg": PHOTOS[2], "C2/a.jpg": PHOTOS[3]})}
    assert send(files, second) == send({}, first) == {"C1": {1, 2}, "C2": {3}}


def test_a_piece_of_a_split_file_is_refused_by_name(send):
    with pytest.raises(BadInput, match="one piece of a split ZIP"):
        send({"x.zip.001": zipped({"C1/a.jpg": PHOTOS[1]})[:999]}, "x.zip.001")


SMALL = {method: packed_with(method, b"a photo's bytes " * 9) for method in METHODS}


@given(st.sampled_from(METHODS), st.dictionaries(st.integers(0, 300), st.integers(0, 255), min_size=1, max_size=3))
def test_a_damaged_archive_is_refused_or_gives_the_right_bytes(method, changes):
    data = bytearray(SMALL[method])
    for place, byte in changes.items():
        data[place % len(data)] = byte
    with suppress(BadInput, Unreadable):
        archive = Archive(io.BytesIO(data), "x.zip")
        assert all(archive.read(key, None, limits.PHOTO_BYTES) == b"a photo's bytes " * 9 for key in archive.members)


@pytest.mark.parametrize("method", METHODS)
def test_a_member_that_ends_before_its_stated_size_is_still_checked(method):
    archive = Archive(io.BytesIO(SMALL[method]), "x.zip")
    member = archive.members["C1/a.jpg"].info
    member.file_size, member.CRC = 5000, 0
    with pytest.raises(Unreadable):
        archive.read("C1/a.jpg", None, 999)
