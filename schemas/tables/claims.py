"""Claims, the review queue, and what people said."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Date, Float, Index, Integer, Table, Text, false

from schemas.tables.base import Exact, Id, Key, Moment, identity, metadata, partial_index, reference, required

claims = Table(
    "claims",
    metadata,
    identity(),
    required("key", Key, unique=True),
    required("name", Key, index=True),
    required("search_name", Key, index=True),
    required("search_text", server_default=""),
    required("source"),
    required("tie"),  # A `GroupedBy`.
    required("created_at", Moment),
    # From the manifest.
    Column("plot", Key, index=True),
    Column("farmer", Key, index=True),
    Column("submitter", Text),
    Column("season", Text, index=True),
    Column("season_start", Date),
    Column("season_end", Date),
    Column("insured_crop", Text, index=True),
    Column("region", Text, index=True),
    Column("latitude", Float),
    Column("longitude", Float),
    Column("extra", JSON(none_as_null=True)),
    required("declared_complete", Boolean, default=False),
    Column("farmer_name", Text),
    Column("phone", Text),
    Column("payee", Text),
    Column("sum_insured", Exact),
    Column("currency", Text),
    Column("loss_reported", Date),
    # The plot as names are compared.
    Column("plot_key", Key, index=True),
    # Listed with no photos, so that a folder of its name belongs to it, in any source.
    required("enrolled", Boolean, default=False, server_default=false()),
    # The claim that now has its photos, and that its payments count towards.
    Column("merged_into", Id, index=True),
    # The terms that it was assessed under, where its season has none.
    Column("terms_id", Id),
    required("erased", Boolean, default=False),
    # The rest is derived by worker.claims.refresh, and by nothing else.
    required("status", default="open", index=True),
    required("reason", default="scoring"),
    required("photos", Integer, default=0),
    Column("score", Float),
    Column("crop", Text),
    required("flags", default=""),
    required("evidence", default=""),
    required("blind", Boolean, default=False),
    Column("drawn_at", Moment),
    Column("due_at", Moment, index=True),
    reference("decided_under", "tau_versions", nullable=True, index=True),
    Column("certificate_group", Text),
    Column("assessment_id", Id),
    required("payment", default="pending", server_default="pending", index=True),
    Column("entitlement", Exact),
    Column("paid", Exact),
    Column("due", Exact),
    Column("why_unpaid", Text),
    # One of the first claims of its crop, which are reviewed early so that the model can learn from them.
    required("for_learning", Boolean, default=False, server_default=false(), index=True),
    required("watched", Boolean, default=False, server_default=false(), index=True),
    Column("photo_due", Date, index=True),
    Column("retakes", JSON(none_as_null=True)),
    Column("refreshed_at", Moment),
    # Cleared by each change, and numbered by the next reader of the feed.
    Column("feed_position", BigInteger, index=True),
    # Counting claims by status then reads no row.
    Index("claims_counts_ix", "reason", "status", "photos"),
    partial_index("claims_retakes_ix", "id", where="retakes IS NOT NULL"),
)

# One row. Positions are never given out twice, even when the claim that held the last one changes again.
feed = Table("feed", metadata, required("last_position", BigInteger, primary_key=True, autoincrement=False))

# Further keys that lead to a claim: folders whose photos belong to it, and names that a person corrected.
claim_folders = Table(
    "claim_folders",
    metadata,
    Column("key", Key, primary_key=True),
    reference("claim_id", "claims"),
)

# Each change to a claim's attributes. The values are personal data, so erasure may blank them.
claim_changes = Table(
    "claim_changes",
    metadata,
    identity(),
    reference("claim_id", "claims", index=True),
    required("at", Moment),
    required("author"),
    # By a person's correction, and not by a manifest or an upload.
    required("by_hand", Boolean),
    required("field"),
    Column("old", Text),
    Column("new", Text),
)

# Stored both ways round.
claim_links = Table(
    "claim_links",
    metadata,
    identity(),
    reference("claim_id", "claims", index=True),
    reference("other_id", "claims"),
    required("kind"),
    required("at", Moment),
)

# Hashes of erased claims' names, by which a manifest that would bring them back is known.
erased_names = Table("erased_names", metadata, Column("sha256", Text, primary_key=True))

claim_events = Table(
    "claim_events",
    metadata,
    identity(),
    reference("claim_id", "claims", index=True),
    required("at", Moment),
    required("status"),
    required("reason"),
    Column("score", Float),
    reference("tau_version_id", "tau_versions", nullable=True),
    Column("certificate_group", Text),
)

review_queue = Table(
    "review_queue",
    metadata,
    reference("claim_id", "claims", primary_key=True),
    required("task", index=True),
    required("reason"),
    required("priority", Integer, server_default="3"),
    required("queued_at", Moment),
    required("deadline", Date),
    # One minus the likely covered loss, so that the queue is read in one ascending order.
    required("rank", Float),
    required("ready", Boolean),
    required("region"),
    required("crop"),
    reference("locked_by", "users", nullable=True, index=True),
    Column("locked_until", Moment),
    # Only kept ready as the holder's next claim. Anyone with nothing else to do may take it.
    required("reserved", Boolean, default=False),
    Index(None, "priority", "deadline", "rank", "claim_id"),
    Index(None, "region", "priority", "deadline", "rank", "claim_id"),
    Index(None, "crop", "priority", "deadline", "rank", "claim_id"),
    Index(None, "reason", "priority", "deadline", "rank", "claim_id"),
)

UNLOCKED = {"locked_by": None, "locked_until": None, "reserved": False}

assessments = Table(
    "assessments",
    metadata,
    identity(),
    reference("claim_id", "claims", index=True),
    # Empty for the fast track.
    reference("user_id", "users", nullable=True, index=True),
    required("at", Moment, index=True),
    required("task"),
    required("blind", Boolean),
    required("evidence"),
    reference("appeal_id", "appeals", nullable=True),
    required("wants_second_opinion", Boolean, default=False),
    required("finding"),
    Column("crop", Text),
    Column("cause", Text),
    Column("stage", Text),
    Column("extent", Integer),
    required("other_causes", JSON, default=[], server_default="[]"),
    Column("loss_date", Date),
    # The claim's, as it was then.
    Column("loss_reported", Date),
    # Its audit ends unanswered, since everybody had seen the model's answer.
    required("ends_audit", Boolean, default=False, server_default=false()),
    required("photo_labels", JSON),
    # Every photo that the answer covers, for training and for finding similar photos.
    required("photo_ids", JSON),
    Column("model_finding", Text),
    Column("model_cause", Text),
    Column("model_confidence", Float),
)

# People's free text may name a farmer, so it stands apart from the history that cannot be changed.
notes = Table(
    "notes",
    metadata,
    identity(),
    reference("claim_id", "claims", index=True),
    reference("assessment_id", "assessments", nullable=True),
    reference("appeal_id", "appeals", nullable=True),
    required("text"),
)

retractions = Table(
    "retractions",
    metadata,
    reference("assessment_id", "assessments", primary_key=True),
    required("at", Moment),
)

appeals = Table(
    "appeals",
    metadata,
    identity(),
    reference("claim_id", "claims", index=True),
    reference("user_id", "users"),
    required("at", Moment),
)

# Who has been shown the model's answer to a claim, and so can no longer audit it blind.
viewings = Table(
    "viewings",
    metadata,
    reference("claim_id", "claims", primary_key=True),
    reference("user_id", "users", primary_key=True),
    # They also asked for people's answers, and so can give no second opinion.
    required("saw_answers", Boolean, default=False, server_default=false()),
)
