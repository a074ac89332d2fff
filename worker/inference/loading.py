"""Turns a file's bytes into what the networks read, or into the reason why they cannot read it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from schemas.scores import Verdict
from worker.images.decode import Picture, Pixels, decode
from worker.images.errors import Unreadable
from worker.images.exif import Capture
from worker.images.fingerprint import Fingerprint, fingerprint
from worker.images.framing import find_framing, uncovered
from worker.images.greenness import greenness
from worker.images.quality import retake_reason
from worker.inference.outcome import too_poor, unreadable

# Fingerprints must not depend on the bundle's input size, so no photo is reduced below this.
LEAST_DECODED = 224
# The part of a file's picture that is the photo: its left, top, right and bottom, from 0 to 1.
Box = tuple[float, float, float, float]
WHOLE = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class LoadedPhoto:
    """A photo as the networks read it. One that cannot be judged comes with its `verdict` instead."""

    sha256: str | None = None
    verdict: Verdict | None = None
    views: tuple[Pixels, ...] = ()
    capture: Capture = Capture()  # noqa: RUF009 (immutable)
    fingerprint: Fingerprint | None = None
    decoded_on_gpu: bool = False
    greenness: float | None = None
    box: Box = WHOLE


def load_photo(
    data: bytes, sizes: Sequence[int], reduced: Image.Image | None = None, sha256: str | None = None
) -> LoadedPhoto:
    """Decodes a photo at each of these sizes, and checks that it is good enough. `sha256` spares hashing it again."""
    sha256 = sha256 or hashlib.sha256(data).hexdigest()
    try:
        picture, whole_photo, box = _without_frame(data, max(LEAST_DECODED, *sizes), reduced)
    except Unreadable as error:
        return LoadedPhoto(sha256, unreadable(str(error)))
    views = tuple(picture.square(size) for size in sizes)
    on_gpu = reduced is not None
    if reason := retake_reason(views[0], picture.width, picture.height):
        return LoadedPhoto(sha256, too_poor(reason), views, picture.capture, None, on_gpu)
    recognisable = fingerprint(whole_photo, visible=picture.image.height / whole_photo.height)
    return LoadedPhoto(sha256, None, views, picture.capture, recognisable, on_gpu, greenness(views[0]), box)


def _without_frame(data: bytes, at_least: int, reduced: Image.Image | None) -> tuple[Picture, Image.Image, Box]:
    """The photo inside any screenshot, border or panel: as the networks see it, as its original looked, and where."""
    picture = decode(data, at_least, reduced)
    if not (framing := find_framing(picture.image)):
        return picture, picture.image, WHOLE
    left, top, right, bottom = (side / length for side, length in zip(framing.box, picture.image.size * 2, strict=True))
    if (short := min(picture.image.crop(framing.box).size)) < at_least:
        picture = decode(data, at_least * min(picture.image.size) // short)
    width, height = picture.image.size
    framing = framing._replace(
        box=(round(left * width), round(top * height), round(right * width), round(bottom * height))
    )
    inside = picture.image.crop(framing.box)
    scale = max(picture.width, picture.height) / max(width, height)
    cropped = Picture(inside, round(scale * inside.width), round(scale * inside.height), picture.capture)
    return cropped, uncovered(picture.image, framing), (left, top, right, bottom)
