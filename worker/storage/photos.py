"""Reads the file behind a photo of the ledger."""

from contextlib import suppress

from schemas.labels import StorageState
from schemas.settings import Settings
from schemas.tables.ledger import other_places, photos
from worker.db.database import Database
from worker.db.rows import fetch_all, select_row
from worker.images.errors import Unreadable
from worker.storage.base import Address, Gone
from worker.storage.copies import read_photo


def stored_bytes(db: Database, settings: Settings, photo_id: int) -> bytes | None:
    """The very bytes that were received, from the product's copy or from any place that still has them."""
    this = (photos.c.id == photo_id, photos.c.presence != StorageState.ERASED, photos.c.sha256.is_not(None))
    elsewhere = select_row(Address, other_places, photos).select_from(other_places.join(photos))
    with db.read() as connection:
        addresses = fetch_all(
            connection, Address, select_row(Address, photos).where(*this).union_all(elsewhere.where(*this))
        )
    for address in addresses:
        with suppress(Gone, Unreadable):
            return read_photo(settings, address)
    return None
