"""The joins and conditions on photos that many queries share."""

from typing import NamedTuple

import sqlalchemy as sa

from schemas.labels import Outcome, PhotoState, StorageState
from schemas.tables.claims import claims
from schemas.tables.ledger import decisions, manifest_rows, other_places, photos
from worker.db.database import Query
from worker.db.rows import select_row

# Joins a photo to its last decision, which stays while the photo waits to be scored again.
LATEST_DECISION = decisions.c.id == photos.c.decision_id
# Every photo, with the decision that holds now. One that waits or has failed has none.
PHOTOS_WITH_DECISION = photos.outerjoin(decisions, LATEST_DECISION & (photos.c.state == PhotoState.DECIDED.value))

# The day that a manifest gives for a photo.
LISTED_DAY = (
    sa.select(sa.func.max(manifest_rows.c.date)).where(manifest_rows.c.photo_id == photos.c.id).scalar_subquery()
)

# Whether a photo's bytes can still be had, as far as the ledger knows.
IS_STORED = (
    (photos.c.presence == StorageState.PRESENT.value) | photos.c.kept_in.is_not(None) | photos.c.version_id.is_not(None)
)
# The photo that stands for a claim in a list: its latest usable one, whatever the model made of it.
LATEST_PICTURE = (
    sa.select(photos.c.id)
    .select_from(photos.join(decisions, LATEST_DECISION))
    .where(photos.c.claim_id == claims.c.id, decisions.c.p_damaged.is_not(None), IS_STORED)
    # Not by the bare id, which would tempt the database to walk the whole table backwards.
    .order_by((photos.c.id + 0).desc())
    .limit(1)
    .correlate(claims)
    .scalar_subquery()
)
# Every place of every photo. `number` is even for a photo's first place, and odd for its others.
PLACES = sa.union_all(
    sa.select(
        (2 * photos.c.id).label("number"),
        photos.c.id.label("photo_id"),
        *photos.c["bucket", "key", "version", "presence"],
    ),
    sa.select(2 * other_places.c.id + 1, *other_places.c["photo_id", "bucket", "key", "version", "presence"]),
).subquery("places")

# Literal, not bound: a database uses a partial index only where it can see the index's own condition.
WAITING = sa.text("photos.state = 'waiting'")
FAILED = sa.text("photos.state = 'failed'")


class DecidedPhoto(NamedTuple):
    """A photo with one of its decisions: enough to show it, pack it or score it again."""

    id: int
    claim_id: int
    key: str
    decision_id: int
    sha256: str | None
    bundle: str
    tau: float
    insured_crop: str | None
    outcome: Outcome
    p_damaged: float | None
    crop: str | None
    condition: str | None
    embedding: bytes | None


def select_decided_photos(every_decision: bool = False) -> Query:
    """Selects `DecidedPhoto` rows, each with its photo's latest decision unless `every_decision` is wanted."""
    joined = photos.join(decisions) if every_decision else photos.join(decisions, LATEST_DECISION)
    columns = select_row(
        DecidedPhoto,
        photos,
        decisions,
        decision_id=decisions.c.id,
        sha256=decisions.c.sha256,
        bundle=decisions.c.bundle,
    )
    return columns.select_from(joined)


def is_usable(table: sa.Table = decisions) -> sa.ColumnElement[bool]:
    """Whether the photo of a decision was good enough to get a score."""
    return table.c.p_damaged.is_not(None)
