"""Which bundles the database knows, and where they are kept."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from schemas import limits
from schemas.bundle import Manifest
from schemas.errors import BadInput, NotFound, Unavailable
from schemas.settings import Settings
from schemas.tables.governance import bundles
from worker import clock
from worker.db.database import Database, insert, lock
from worker.inference.bundle import MANIFEST, STARTER, WEIGHTS, Bundle, load_bundle, place_files
from worker.policy.bundle_roles import ACTIVE, SHADOW, bundle_in_role, give_role
from worker.storage.base import Gone
from worker.storage.sources import S3, Source, folder_source, open_bucket, open_writable, own_storage, parse_source

log = logging.getLogger(__name__)

FILES = (WEIGHTS, MANIFEST)
PACKAGED = ("field", "starter")


def active_bundle(db: Database, settings: Settings) -> str:
    """The active bundle's name.

    A new database starts with the default bundle, or with the starter where that cannot be had.
    """
    with db.read() as connection:
        if name := bundle_in_role(connection):
            return name
    try:
        bundle = packaged(settings.default_model, settings)
    except Unavailable as error:
        log.warning("%s Using the starter, which reads only leaves; later, run `cropclaim model promote field`.", error)
        bundle = load_bundle(STARTER)
    return activate_first(db, register(db, settings, bundle), "cropclaim", "the default bundle")


def activate_first(db: Database, name: str, author: str, note: str) -> str:
    """Makes a bundle active unless one is already. Returns the one that is."""
    with db.write() as connection:
        lock(connection, "bundles")
        if active := bundle_in_role(connection):
            return active
        give_role(connection, ACTIVE, name, author, note)
    return name


def packaged(name: str, settings: Settings) -> Bundle:
    if name == "starter":
        return load_bundle(STARTER)
    from worker.inference.field_bundle import field_bundle

    return field_bundle(settings.cache)


def is_packaged(written: str) -> bool:
    """Whether a name means a bundle that comes with the package. A bundle in a folder of that name comes first."""
    return written in PACKAGED and not Path(written, MANIFEST).exists()


def list_bundles(connection: Connection) -> list[dict[str, Any]]:
    roles = {bundle_in_role(connection, role): role for role in (SHADOW, ACTIVE)}
    return [
        {"name": row.name, "role": roles.get(row.name), "registered_at": row.registered_at, "location": row.location}
        | {"head": row.manifest["head"], "crops": Manifest.model_validate(row.manifest).crop_names}
        for row in connection.execute(sa.select(bundles).order_by(bundles.c.registered_at))
    ]


def register(db: Database, settings: Settings, bundle: Bundle) -> str:
    """Enters a bundle in the ledger and keeps a copy, so that decisions can be replayed after the original is gone."""
    kept = own_storage(settings).below(f"bundles/{bundle.name}")
    bucket = open_writable(kept.bucket, settings)
    if not all(bucket.head(kept.prefix + file) for file in FILES):
        for file in FILES:
            bucket.put(kept.prefix + file, (bundle.folder / file).read_bytes())
    row = {"name": bundle.name, "registered_at": clock.now(), "manifest": bundle.manifest.model_dump(mode="json")}
    with db.write() as connection:
        new = insert(connection, bundles).values(location=str(kept), **row)
        shared_stays = ~bundles.c.location.startswith(S3) | new.excluded.location.startswith(S3)
        connection.execute(
            new.on_conflict_do_update(index_elements=["name"], set_={"location": str(kept)}, where=shared_stays)
        )
    return bundle.name


def open_written(written: str, settings: Settings) -> Bundle:
    """The bundle at a folder or an s3:// prefix, or one that comes with the package."""
    if written.startswith(S3):
        return _download(parse_source(written), settings)
    return packaged(written, settings) if is_packaged(written) else load_bundle(Path(written).expanduser())


def resolve(db: Database, settings: Settings, written: str) -> Bundle:
    """The bundle that a user means: a registered name, or whatever `open_written` takes."""
    with db.read() as connection:
        known = connection.scalar(sa.select(bundles.c.name).where(bundles.c.name == written))
    return fetch(db, settings, written) if known else open_written(written, settings)


def fetch(db: Database, settings: Settings, name: str) -> Bundle:
    with db.read() as connection:
        location = connection.execute(sa.select(bundles.c.location).where(bundles.c.name == name)).scalar_one()
    for folder in (STARTER, settings.home / "bundles" / name, settings.cache / "bundles" / name):
        if (folder / MANIFEST).is_file() and (bundle := load_bundle(folder)).name == name:
            return bundle
    if not location.startswith(S3) and not Path(location).is_dir():
        raise NotFound(f"Bundle {name} is at {location} on another machine. Set CROPCLAIM_STORAGE_URL to share it.")
    bundle = _download(parse_source(location) if location.startswith(S3) else folder_source(Path(location)), settings)
    if bundle.name != name:
        raise BadInput(f"The bundle at {location} is corrupt: it is no longer {name}.")
    return bundle


def _download(source: Source, settings: Settings) -> Bundle:
    bucket = open_bucket(source.bucket, settings)
    try:
        files = {file: bucket.read(source.prefix + file, None, 4096 * limits.MB) for file in FILES}
    except Gone:
        raise NotFound(f"There is no bundle at {source}.") from None
    with tempfile.TemporaryDirectory() as scratch:
        place_files(Path(scratch), files)
        try:
            folder = settings.cache / "bundles" / load_bundle(Path(scratch)).name
        except BadInput as error:
            raise BadInput(str(error).replace(scratch, str(source))) from None
    place_files(folder, files)
    return load_bundle(folder)
