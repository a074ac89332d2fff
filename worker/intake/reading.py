"""What intake asks of storage: the bytes of new files, and whether old ones are still where they lay."""

import os
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from more_itertools import divide, flatten

from schemas import limits
from schemas.errors import CropclaimError
from schemas.labels import StorageState
from schemas.settings import Settings
from worker.images.errors import Unreadable
from worker.intake.places import Place
from worker.storage.base import Address, Gone, StoredFile
from worker.storage.copies import discard, read_and_keep
from worker.storage.folder import path_of
from worker.storage.sources import FOLDER, S3, open_writable

THREADS, MANY = 8, 200
# Over local files of fewer bytes than this, threads only wait for each other.
SMALL = 32_000


class FileReader:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def read(self, bucket: str, files: Sequence[StoredFile]) -> list[Address]:
        """Hashes each file and keeps its copy. One that cannot be read gets no hash, and fails when it is scored."""

        def read_some(some: Sequence[StoredFile]) -> list[Address]:
            return [self._read_one(bucket, file, sync=not syncs_once) for file in some]

        # One wait for the disk, in place of one for each copy.
        syncs_once = len(files) > MANY and self.settings.keep_photos and not self.settings.storage_url
        waits = (
            bucket.startswith(S3) or self.settings.storage_url or sum(file.size for file in files) > SMALL * len(files)
        )
        threads = THREADS if waits else 1
        with ThreadPoolExecutor(threads) as pool:
            read = list(flatten(pool.map(read_some, map(list, divide(4 * threads, files)))))
        if syncs_once:
            os.sync()
        return read

    def must_read_again(self, place: Place) -> bool:
        """Whether a known file has yet to be hashed, or to get its copy."""
        lacks_copy = not (place.kept_in or place.version_id) and 0 < place.size <= limits.PHOTO_BYTES
        return place.sha256 is None or (self.settings.keep_photos and lacks_copy)

    def vacated(self, places: Sequence[Place]) -> set[int]:
        """The numbers of those places that no longer hold their file."""
        with ThreadPoolExecutor(THREADS) as pool:
            found = pool.map(self._is_vacated, places)
            return {place.number for place, is_vacated in zip(places, found, strict=True) if is_vacated}

    def is_linked(self, place: Place, file: Address) -> bool:
        """Whether a file is the one at a known place, reached through a symbolic link."""
        if not place.bucket == file.bucket == FOLDER:
            return False
        return os.path.realpath(path_of(place.key)) == os.path.realpath(path_of(file.key))

    def discard(self, files: Collection[Address]) -> None:
        for file in files:
            if file.kept_in and file.sha256:
                discard(self.settings, file.kept_in, file.sha256)

    def _read_one(self, bucket: str, file: StoredFile, sync: bool) -> Address:
        try:
            return read_and_keep(self.settings, bucket, file, sync)
        except (Gone, Unreadable):
            return Address(bucket, *file)

    def _is_vacated(self, place: Place) -> bool:
        if place.presence != StorageState.PRESENT:
            return True
        if not place.bucket.startswith((FOLDER, S3)):
            return False
        try:
            return open_writable(place.bucket, self.settings).head(place.key) is None
        except CropclaimError:
            # An old bucket that we may no longer ask must not stop a new one's photos.
            return False
