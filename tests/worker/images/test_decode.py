import struct
import zlib
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageFilter
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from tests.support.pictures import opened, plot, saved
from worker.images.exif import Capture
from worker.images.preview import large, preview
from worker.inference.loading import load_photo

JPEG = plot(1, width=640)
IMAGE = opened(JPEG)
T = Image.Transpose
STORED_AS = {
    2: T.FLIP_LEFT_RIGHT,
    3: T.ROTATE_180,
    4: T.FLIP_TOP_BOTTOM,
    5: T.TRANSPOSE,
    6: T.ROTATE_90,
    7: T.TRANSVERSE,
    8: T.ROTATE_270,
}


def exif(tags=None, taken=None, gps=None):
    made = Image.Exif()
    made.update(tags or {})
    made.get_ifd(IFD.Exif).update({Base.DateTimeOriginal: taken} if taken else {})
    if gps:
        made[IFD.GPSInfo] = {
            GPS.GPSLatitudeRef: "S",
            GPS.GPSLatitude: gps,
            GPS.GPSLongitudeRef: "E",
            GPS.GPSLongitude: gps,
        }
    return made.tobytes()


def samsung():
    """Its scan header ends in zeros where the standard wants 0, 63, 0."""
    end = (start := JPEG.index(b"\xff\xda")) + 2 + int.from_bytes(JPEG[start + 2 : start + 4])
    return JPEG[: end - 3] + b"\0\0\0" + JPEG[end:]


PHONES = {
    **{
        f"orientation {n}": lambda n=n: saved(IMAGE.transpose(STORED_AS[n]), exif=exif({Base.Orientation: n}))
        for n in STORED_AS
    },
    **{kind: lambda kind=kind: saved(IMAGE, kind) for kind in ("PNG", "WEBP", "AVIF", "HEIF")},
    **{
        f"turned {k}": lambda k=k: saved(IMAGE.transpose(T.ROTATE_90), k, exif=exif({Base.Orientation: 6}))
        for k in ("PNG", "WEBP", "AVIF", "HEIF")
    },
    "progressive": lambda: saved(IMAGE, progressive=True),
    "cmyk": lambda: saved(IMAGE.convert("CMYK")),
    "alpha": lambda: saved(IMAGE.convert("RGBA"), "PNG"),
    "mpo": lambda: saved(IMAGE, "MPO", save_all=True, append_images=[IMAGE.rotate(90)]),
    "motion": lambda: JPEG + b"\0\0\0\x18ftypmp42" + bytes(range(256)) * 4000,
    "samsung": samsung,
    "48 MP": lambda: saved(IMAGE.resize((8000, 6000))),
    "broken exif": lambda: saved(IMAGE, exif=b"Exif\0\0II*\0\xff\xff\xff\x7fjunk"),
    "no such orientation": lambda: saved(IMAGE, exif=exif({Base.Orientation: 42})),
}


@pytest.mark.parametrize("kind", PHONES)
def test_phone_photos_look_like_the_clean_picture(kind):
    clean, photo = load_photo(JPEG, [224]), load_photo(PHONES[kind](), [224])
    assert photo.verdict is None
    assert np.abs(photo.views[0].astype(int) - clean.views[0]).mean() < 3


def png_header(width, height):
    chunk = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + chunk + struct.pack(">I", zlib.crc32(chunk)) + b"\0\0\0\1IDAT"


@pytest.mark.parametrize(
    ("data", "outcome", "reason"),
    [
        (b"", "unreadable", "empty"),
        (JPEG[: len(JPEG) // 2], "unreadable", "cut off"),
        (b"\n<!DOCTYPE html><h1>404", "unreadable", "web page"),
        (png_header(60_000, 60_000), "unreadable", "megapixels"),
        (saved(ImageEnhance.Brightness(IMAGE).enhance(0.1)), "uncertain", "daylight"),
        (saved(IMAGE.filter(ImageFilter.GaussianBlur(9))), "uncertain", "blurred"),
        (saved(IMAGE.resize((80, 60))), "uncertain", "too small"),
        (saved(Image.new("RGB", (640, 480), "white")), "uncertain", "too bright"),
        (saved(Image.new("RGB", (640, 480), "green")), "uncertain", "blank"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_judged_says_why(data, outcome, reason):
    verdict = load_photo(data, [224]).verdict
    assert verdict.outcome == outcome and reason in verdict.reason


SMALL = saved(IMAGE.resize((160, 120)), exif=exif({Base.Make: "x"}, "2026:05:01 10:00:00", (1, 2, 3)))


@given(st.lists(st.tuples(st.integers(0, 900), st.integers(0, 255)), max_size=6))
def test_a_corrupted_header_never_raises(changes):
    data = bytearray(SMALL)
    for position, byte in changes:
        data[position] = byte
    photo = load_photo(bytes(data), [64])
    assert photo.verdict or photo.views[0].shape == (64, 64, 3)


def test_exif_is_read_and_what_is_unknown_stays_unknown():
    def capture(**tags):
        return load_photo(saved(IMAGE, exif=exif(**tags)), [64]).capture

    known = capture(tags={Base.Make: "Tecno\0\0", Base.Model: "K7"}, taken="2026:05:01 10:00:00", gps=(1, 30, 0))
    assert known == Capture(datetime(2026, 5, 1, 10), -1.5, 1.5, "Tecno K7")
    assert capture(taken="0000:00:00 00:00:00", gps=(0, 0, 0)) == Capture()
    assert capture(taken="1970:01:01 00:00:09", gps=(IFDRational(0, 0),) * 3) == Capture()


def test_previews_are_small_and_carry_no_metadata():
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (900, 1200, 3), np.uint8))
    data = saved(noise, exif=exif({Base.Make: "Secret"}, gps=(1, 2, 3)), comment="Secret", xmp=b"Secret")
    assert len(preview(data)) <= 60_000
    assert all(b"Secret" not in made and b"Exif" not in made for made in (preview(data), large(data)))


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("trailer", [b"", b"\0" * 999, b"\0\0\x01\x0aImage_UTC\xff\x9d\x01SEFT"])
def test_a_jpeg_that_lacks_only_its_end_marker_is_whole(progressive, trailer):
    whole = saved(IMAGE, progressive=progressive)
    assert np.array_equal(load_photo(whole[:-2] + trailer, [224]).views, load_photo(whole, [224]).views)
    assert "cut off" in load_photo(whole[: len(whole) * 9 // 10] + trailer, [224]).verdict.reason


@pytest.mark.parametrize(
    "block",
    [
        *(exif(taken=text) for text in ("2026-04-14 09:41:00", "2026/04/14 09:41", "2026-04-14T09:41:00+03:00")),
        exif({Base.DateTime: "2026:04:14 09:41:00"}, taken="0000:00:00 00:00:00"),
        exif({Base.DateTimeOriginal: "2026:04:14 09:41:00"}),
    ],
)
def test_a_date_in_another_spelling_or_tag(block):
    assert f"{load_photo(saved(IMAGE, exif=block), [224]).capture.taken_at:%F %R}" == "2026-04-14 09:41"
