"""Finds the files that a manifest keeps out of the ledger: signatures, rejected submissions and an export's strays."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from worker.intake.manifest import ClaimManifest
from worker.intake.matching import Reference, find_candidates, reference
from worker.storage.base import StoredFile

STRAY = "No one claim of the export lists it."


class FilesAside(NamedTuple):
    why: dict[str, str]
    # The files that rows are matched against. They include the strays, so that a row can say why it has no photo.
    matchable: list[StoredFile]


def files_aside(manifest: ClaimManifest | None, files: Sequence[StoredFile], prefix: str) -> FilesAside:
    if not manifest or not (manifest.set_aside or manifest.shared_folder):
        return FilesAside({}, list(files))
    listed = [(claim, row) for claim in manifest.claims for row in claim.photos.values()]
    references = [
        reference(row.photo, row.folder, row.extra, claim.name, claim.fields.get("plot")) for claim, row in listed
    ]
    references += [Reference(one.photo, (one.folder,)) for one in manifest.set_aside]
    found = find_candidates(references, (file.key for file in files), prefix)
    claims_of: dict[str, set[str]] = defaultdict(set)
    for (claim, _), candidates in zip(listed, found, strict=False):
        if len(candidates.keys) == 1:
            claims_of[candidates.keys[0]].add(claim.key)
    why = {
        candidates.keys[0]: one.why
        for one, candidates in zip(manifest.set_aside, found[len(listed) :], strict=True)
        if len(candidates.keys) == 1 and candidates.keys[0] not in claims_of
    }
    shared = (file.key for file in files if PurePosixPath(file.key).parent.name == manifest.shared_folder)
    strays = {key: STRAY for key in shared if len(claims_of.get(key, ())) != 1}
    return FilesAside(strays | why, [file for file in files if file.key not in why])
