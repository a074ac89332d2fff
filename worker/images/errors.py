"""Refusals that need no decoder."""

from schemas import limits
from schemas.errors import BadInput


class Unreadable(BadInput):
    """A file is not a photo that we can open. The message tells the sender what to do."""


def check_bytes(size: int) -> None:
    if size == 0:
        raise Unreadable("The file is empty. Send the photo again.")
    if size > limits.PHOTO_BYTES:
        raise Unreadable(f"The file is larger than {limits.PHOTO_BYTES // limits.MB} MB. Send a smaller photo.")
