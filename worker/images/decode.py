"""The one decoder. Training, calibration and scoring all see photos through it."""

import io
from dataclasses import dataclass

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from schemas import limits
from worker.images.end_marker import with_end_marker
from worker.images.errors import Unreadable, check_bytes
from worker.images.exif import Capture, read_capture, read_orientation

Pixels = NDArray[np.uint8]

# Pillow's other decoders are attack surface that no camera needs. "JPEG" covers MPO.
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# Pillow's own limit only warns below 179 MP. `_check_pixels` refuses instead.
Image.MAX_IMAGE_PIXELS = None


@dataclass(frozen=True)
class Picture:
    """An upright RGB image, reduced as far as the decoder could, and the size of the original."""

    image: Image.Image
    width: int
    height: int
    capture: Capture

    def square(self, size: int) -> Pixels:
        """The picture at a network's input size. It is stretched, not cropped: damage at the edge counts too."""
        return np.asarray(self.image.resize((size, size), Image.Resampling.BILINEAR))


def decode(data: bytes, at_least: int, reduced: Image.Image | None = None) -> Picture:
    """Decode so that both sides keep `at_least` pixels, where the original has them.

    `reduced` is the file's pixels, where a GPU has decoded them already.
    """
    check_bytes(len(data))
    try:
        try:
            return _decoded(data, at_least, reduced)
        except OSError:
            if not (whole := with_end_marker(data)):
                raise
            return _decoded(whole, at_least, None)
    except Unreadable:
        raise
    except UnidentifiedImageError:
        what = "a web page" if data.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<") else "not a kind of picture we read"
        raise Unreadable(f"The file is {what}, not a photo. Send the photo itself.") from None
    except MemoryError:
        raise Unreadable("The picture needs too much memory to open. Send a smaller photo.") from None
    except Exception as error:  # Pillow's plugins report broken files with many exception types.
        raise Unreadable("The file is cut off or damaged. Send the photo again.") from error


def _decoded(data: bytes, at_least: int, reduced: Image.Image | None) -> Picture:
    with Image.open(io.BytesIO(data), formats=FORMATS) as opened:
        width, height = opened.size
        _check_pixels(opened)
        if (image := reduced) is None:
            opened.draft("RGB", (at_least, at_least))
            opened.load()
            image = _rgb(opened)
        capture, turn = read_capture(opened), read_orientation(opened)
        if (factor := min(image.size) // at_least) > 1:
            image = image.reduce(factor)
        return Picture(image.copy() if turn is None else image.transpose(turn), width, height, capture)


def _check_pixels(image: Image.Image) -> None:
    most = limits.JPEG_PIXELS if image.format in ("JPEG", "MPO") else limits.PHOTO_PIXELS
    if image.width * image.height > most:
        raise Unreadable(f"The picture has more than {most // 10**6} megapixels. Send a smaller photo.")


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        # Pillow clips 16-bit grey to white instead of scaling it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image if image.mode == "RGB" else image.convert("RGB")
