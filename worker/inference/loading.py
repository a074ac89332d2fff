"""Turns a file's bytes into what the networks read, or into the reason why they cannot read it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

from schemas.scores import Verdict
from worker.images.decode import Pixels, decode
from worker.images.errors import Unreadable
from worker.images.exif import Capture
from worker.images.fingerprint import Fingerprint, fingerprint
from worker.images.greenness import greenness
from worker.images.quality import retake_reason
from worker.inference.outcome import too_poor, unreadable

# Fingerprints must not depend on the bundle's input size, so no photo is reduced below this.
LEAST_DECODED = 224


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


def load_photo(
    data: bytes, sizes: Sequence[int], reduced: Image.Image | None = None, sha256: str | None = None
) -> LoadedPhoto:
    """Decodes a photo at each of these sizes, and checks that it is good enough. `sha256` spares hashing it again."""
    sha256 = sha256 or hashlib.sha256(data).hexdigest()
    try:
        picture = decode(data, max(LEAST_DECODED, *sizes), reduced)
    except Unreadable as error:
        return LoadedPhoto(sha256, unreadable(str(error)))
    views = tuple(picture.square(size) for size in sizes)
    on_gpu = reduced is not None
    if reason := retake_reason(views[0], picture.width, picture.height):
        return LoadedPhoto(sha256, too_poor(reason), views, picture.capture, None, on_gpu)
    return LoadedPhoto(sha256, None, views, picture.capture, fingerprint(picture.image), on_gpu, greenness(views[0]))
