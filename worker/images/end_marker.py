"""Tells a JPEG that lacks only its end marker, as some phones and upload apps write them, from one that is cut off."""

import io
import re

import numpy as np
from PIL import Image

START_OF_IMAGE, END_OF_IMAGE = b"\xff\xd8\xff", b"\xff\xd9"
FILLERS = (b"\0" * 256, b"\x55\xaa\x33" * 256)
# What the decoder paints where it has no data.
GREY = (128, 128, 128)
MARKER = re.compile(rb"\xff([^\x00\xd0-\xd7\xff])")
START_OF_SCAN = b"\xda"
# Only Huffman tables, a restart interval or another scan come after a scan.
AFTER_SCAN = (b"\xc4", b"\xdd", START_OF_SCAN)


def with_end_marker(data: bytes) -> bytes | None:
    """The file with its marker, if all its picture is there: then what follows it changes no pixel."""
    if not data.startswith(START_OF_IMAGE):
        return None
    data = _without_trailer(data)
    # A download that stopped may have left the rest of the file as zeros.
    body = data.rstrip(b"\0") + b"\0" * min(2, len(data) - len(data.rstrip(b"\0")))
    one, other = (_pixels(body + filler + END_OF_IMAGE) for filler in FILLERS)
    return body + END_OF_IMAGE if np.array_equal(one, other) and not (one[-1, -8:] == GREY).all() else None


def _without_trailer(data: bytes) -> bytes:
    """Cuts at the first marker that belongs to no scan. Phones append notes of their own."""
    position, has_scan = 2, False
    while marker := MARKER.search(data, position):
        if has_scan and marker[1] not in AFTER_SCAN:
            return data[: marker.start()]
        has_scan |= marker[1] == START_OF_SCAN
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
    return data


def _pixels(data: bytes) -> np.ndarray:
    with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
        image.draft("RGB", (1024, 1024))
        return np.asarray(image.convert("RGB"))
