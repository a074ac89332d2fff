"""What a file's path says about its claim."""

import posixpath
from typing import NamedTuple

from schemas.labels import GroupedBy
from schemas.rows import ClaimRow
from worker.claims.identity import without_zeros
from worker.intake.places import Place
from worker.storage.base import Address
from worker.storage.sources import Source


class PathClaim(NamedTuple):
    """The claim that a file's place suggests. The key holds the whole path, so equal names alone never merge."""

    key: str
    name: str
    tie: GroupedBy


def claim_from_path(source: Source, file: Address | Place) -> PathClaim:
    path = file.key.removeprefix(source.prefix)
    if folder := path.rpartition("/")[0]:
        return PathClaim(folder_key(source.below(folder)), folder, GroupedBy.FOLDER)
    return PathClaim(f"photo:{file.bucket}:{file.key}:{file.sha256 or file.version}", path, GroupedBy.ALONE)


def keys_from_path(place: Place) -> list[str]:
    """The keys of the claims that a file's path may have made. A lone photo's key may lack its hash."""
    lone, folder = f"photo:{place.bucket}:{place.key}", Source(place.bucket, place.key[: place.key.rfind("/") + 1])
    return [lone, f"{lone}:{place.sha256 or place.version}", folder_key(folder)]


def folder_key(folder: Source) -> str:
    return f"folder:{folder.bucket}:{folder.prefix}"


def lies_under_name(claim: ClaimRow, path: str, is_whole: bool) -> bool:
    """Whether a file that has the bytes of a claim's photo lies under that claim's own name.

    "north/c1" and "south/c1" count as one name only where all of the claim's photos are there.
    """
    name = path if claim.tie == GroupedBy.ALONE else posixpath.dirname(path)
    theirs, own = (list(map(without_zeros, one.split("/"))) for one in (name, claim.name))
    shared = 1 if is_whole else min(len(theirs), len(own))
    return theirs[-shared:] == own[-shared:]
