"""Pictures for the desk. They are encoded anew from pixels, so no EXIF or other metadata goes with them."""

import io

from PIL import Image

from worker.images.decode import decode

PREVIEW_BYTES, PREVIEW_SIDE = 60_000, 800
THUMBNAIL_SIDE, LARGE_SIDE = 200, 2600


def preview(data: bytes) -> bytes:
    """A JPEG that is small enough for a weak connection."""
    image, side = decode(data, PREVIEW_SIDE // 2).image, PREVIEW_SIDE
    while len(encoded := _encode(image, side, 62)) > PREVIEW_BYTES:
        side = int(min(side, max(image.size)) * 0.96 * (PREVIEW_BYTES / len(encoded)) ** 0.5)
    return encoded


def thumbnail(data: bytes) -> bytes:
    return _encode(decode(data, THUMBNAIL_SIDE // 2).image, THUMBNAIL_SIDE, 65)


def large(data: bytes) -> bytes:
    """A JPEG that is large enough to zoom in on."""
    return _encode(decode(data, LARGE_SIDE // 2).image, LARGE_SIDE, 85)


def _encode(image: Image.Image, side: int, quality: int) -> bytes:
    image = image.copy()
    image.thumbnail((side, side))
    image.info.clear()
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=quality, progressive=True)
    return encoded.getvalue()
