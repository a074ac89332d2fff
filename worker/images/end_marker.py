"""Tells a JPEG that lacks only its end marker, as some phones and upload apps write them, from one that is cut off."""

import io

import numpy as np
from PIL import Image

START_OF_IMAGE, END_OF_IMAGE = b"\xff\xd8\xff", b"\xff\xd9"
FILLERS = (b"\0" * 256, b"\x55\xaa\x33" * 256)
# What the decoder paints where it has no data.
GREY = (128, 128, 128)


def with_end_marker(data: bytes) -> bytes | None:
    """The file with its marker, if all its picture is there: then what follows it changes no pixel."""
    if not data.startswith(START_OF_IMAGE):
        return None
    # A download that stopped may have left the rest of the file as zeros.
    body = data.rstrip(b"\0") + b"\0" * min(2, len(data) - len(data.rstrip(b"\0")))
    one, other = (_pixels(body + filler + END_OF_IMAGE) for filler in FILLERS)
    return body + END_OF_IMAGE if np.array_equal(one, other) and not (one[-1, -8:] == GREY).all() else None


def _pixels(data: bytes) -> np.ndarray:
    with Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
        image.draft("RGB", (64, 64))
        return np.asarray(image.convert("RGB"))
