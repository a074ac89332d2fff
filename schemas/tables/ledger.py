"""Photos, and what was decided about each."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Float,
    Integer,
    LargeBinary,
    Table,
    Text,
    UniqueConstraint,
    false,
)

from schemas.labels import Outcome, PhotoState
from schemas.tables.base import Id, Key, Moment, identity, metadata, partial_index, reference, required

photos = Table(
    "photos",
    metadata,
    identity(),
    required("bucket", Key),
    required("key", Key),
    required("version"),
    required("name", Key, index=True),
    required("size", BigInteger),
    required("presence", default="present"),  # A `StorageState`.
    required("received_at", Moment, index=True),
    reference("claim_id", "claims", index=True),
    required("tie"),  # A `GroupedBy`.
    required("state", default="waiting"),
    required("fresh", Boolean, default=False),
    # Counted before the photo is opened, and taken back when a failure was not the photo's doing.
    required("attempts", Integer, default=0),
    Column("leased_by", Text),
    Column("next_attempt_at", Moment),
    Column("error", Text),
    # The bundle that `score --model` asked for. Empty means the active one.
    Column("bundle", Text),
    required("round", Integer, default=1),
    Column("decision_id", Id),
    required("flags", default=""),
    # From EXIF. Kept here and not with the decision, because personal data must be erasable.
    Column("taken_at", DateTime),
    Column("latitude", Float),
    Column("longitude", Float),
    Column("device", Text),
    Column("greenness", Float),
    # Empty until the file could be read.
    Column("sha256", Text, index=True),
    # Where the product's own copy is: "home", or the address of the storage. A versioned bucket needs none.
    Column("kept_in", Text),
    Column("version_id", Text),
    UniqueConstraint("bucket", "key", "version"),
    partial_index("photos_waiting_ix", "id", where="state = 'waiting'"),
    partial_index("photos_fresh_ix", "id", where="state = 'waiting' AND fresh"),
    partial_index("photos_suspect_ix", "id", where="state = 'waiting' AND attempts > 0"),
    partial_index("photos_leased_ix", "leased_by", where="leased_by IS NOT NULL"),
    partial_index("photos_failed_ix", "id", where="state = 'failed'"),
)

# Further places where a photo's bytes lie, or lay. Its own row holds the first.
other_places = Table(
    "other_places",
    metadata,
    identity(),
    reference("photo_id", "photos", index=True),
    required("bucket", Key),
    required("key", Key),
    required("version"),
    required("presence", default="present"),
    UniqueConstraint("bucket", "key", "version"),
)

# Changes to a photo's row that put it back in the queue: to be tried again, and to get one more decision.
BACK_IN_QUEUE = {"state": PhotoState.WAITING.value, "attempts": 0, "error": None, "next_attempt_at": None}
SCORED_AGAIN = BACK_IN_QUEUE | {"round": photos.c.round + 1, "fresh": False}

decisions = Table(
    "decisions",
    metadata,
    identity(),
    reference("photo_id", "photos"),
    required("round", Integer),
    required("decided_at", Moment, index=True),
    Column("sha256", Text),
    required("bundle"),
    required("runtime"),
    reference("tau_version_id", "tau_versions", nullable=True),
    required("tau", Float),
    required("outcome"),
    required("reason"),
    Column("route", Text),
    Column("p_damaged", Float),
    Column("crop", Text),
    Column("condition", Text),
    Column("confidence", Float),
    Column("stage", Text),
    Column("extent", Integer),
    Column("crop_confidence", Float),
    Column("energy", Float),
    Column("knn_distance", Float),
    Column("novelty", Float),
    Column("conditions", JSON(none_as_null=True)),
    # A short signature for finding similar photos. The whole embedding is in `embeddings`.
    Column("embedding", LargeBinary),
    Column("view", Text),
    # What the model was told: "" where the claim had no insured crop, and null where the bundle takes none.
    Column("insured_crop", Text),
    # However workers race, a photo is decided once for each time that it was queued.
    UniqueConstraint("photo_id", "round"),
)

# What a bundle's backbones made of a photo, in float16. Every bundle with the same networks can use it.
embeddings = Table(
    "embeddings",
    metadata,
    reference("photo_id", "photos", primary_key=True),
    Column("networks", Text, primary_key=True),
    required("vector", LargeBinary),
)

expert_load = Table(
    "expert_load",
    metadata,
    Column("period", Moment, primary_key=True),
    Column("crop", Text, primary_key=True),
    Column("bundle", Text, primary_key=True),
    required("seen", BigInteger),
    required("routed", BigInteger),
    *(required(outcome.value, BigInteger) for outcome in Outcome),
)

fingerprints = Table(
    "fingerprints",
    metadata,
    identity(),
    reference("photo_id", "photos", unique=True),
    required("code", LargeBinary),
    required("thumbnail", LargeBinary),
)

# The same picture twice, stored both ways round. It is a flag only while the two are in different claims.
copies = Table(
    "copies",
    metadata,
    reference("photo_id", "photos", primary_key=True),
    reference("other_id", "photos", primary_key=True),
)

# A manifest with no source has "" for its bucket, and its rows wait for photos from anywhere.
manifest_rows = Table(
    "manifest_rows",
    metadata,
    identity(),
    reference("claim_id", "claims"),
    required("bucket", Key),
    required("prefix", Key),
    required("photo", Key),
    required("name", Key, index=True),
    # Where its survey tool puts the submission's files.
    Column("folder", Text),
    required("manifest"),
    required("line", Integer),
    required("imported_at", Moment),
    Column("date", Date),
    Column("latitude", Float),
    Column("longitude", Float),
    required("extra", JSON),
    reference("photo_id", "photos", nullable=True, index=True),
    Column("problem", Text),
    # Nothing but the file's name tied the row to its photo, so a file in the claim's own folder may still replace it.
    required("by_name_alone", Boolean, default=False, server_default=false()),
    UniqueConstraint("claim_id", "bucket", "prefix", "photo"),
    partial_index("manifest_rows_open_ix", "name", "bucket", "prefix", where="photo_id IS NULL OR by_name_alone"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    required("host"),
    required("pid", Integer),
    # Where `pid` has a meaning. Containers may share a hostname, and cannot see each other's processes.
    Column("pid_namespace", Text),
    required("runtime"),
    required("started_at", Moment),
    required("seen_at", Moment),
    required("takes_messages", Boolean),
)

# The median over plots, for each week from its Monday.
greenness_medians = Table(
    "greenness_medians",
    metadata,
    Column("crop", Text, primary_key=True),
    Column("region", Text, primary_key=True),
    Column("week", Date, primary_key=True),
    required("median", Float),
    required("plots", Integer),
    required("last_decision_id", BigInteger),
)

heat_maps = Table(
    "heat_maps",
    metadata,
    reference("photo_id", "photos", primary_key=True),
    Column("bundle", Text, primary_key=True),
    Column("grid", JSON(none_as_null=True)),
    partial_index("heat_maps_wanted_ix", "photo_id", where="grid IS NULL"),
)
