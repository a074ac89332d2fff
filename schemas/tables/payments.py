"""Terms, supervisors' decisions about money, and the batches that went out."""

from sqlalchemy import JSON, BigInteger, Column, ForeignKey, Table, Text

from schemas.tables.base import Exact, Moment, identity, metadata, reference, required

# The last row of each season holds. Claims with no season name their row themselves.
terms = Table(
    "terms",
    metadata,
    identity(),
    required("at", Moment),
    required("author"),
    required("season"),
    required("content", JSON),
)

# The last row of each cause holds.
cause_perils = Table(
    "cause_perils",
    metadata,
    identity(),
    required("at", Moment),
    required("author"),
    required("cause"),
    required("peril"),
)

# Here and in `rulings` and `returns`, the reason is free text that may name a farmer, so erasure may blank it.
payment_decisions = Table(
    "payment_decisions",
    metadata,
    identity(),
    reference("claim_id", "claims", index=True),
    required("at", Moment),
    required("author"),
    required("decision"),
    required("reason"),
)

# Stored both ways round.
rulings = Table(
    "rulings",
    metadata,
    identity(),
    reference("claim_id", "claims", index=True),
    reference("other_id", "claims"),
    required("at", Moment),
    required("author"),
    required("ruling"),
    required("reason"),
    # A ruling covers only the photos and links that there were.
    required("last_photo_id", BigInteger),
    required("last_link_id", BigInteger),
)

payment_batches = Table(
    "payment_batches",
    metadata,
    identity(),
    required("at", Moment),
    required("author"),
)

payments = Table(
    "payments",
    metadata,
    Column("reference", Text, primary_key=True),
    reference("batch_id", "payment_batches", index=True),
    reference("claim_id", "claims", index=True),
    reference("assessment_id", "assessments"),
    # Empty where no sum insured was known. `share` then says which percentage of it the payment stood for.
    Column("amount", Exact),
    Column("share", Exact),
    Column("currency", Text),
    # The rest of its row in the batch, as it was when the batch was made.
    required("details", JSON),
)

# The personal part of a payment's row. Erasure deletes it, and nothing can change it.
payees = Table(
    "payees",
    metadata,
    Column("reference", Text, ForeignKey("payments.reference"), primary_key=True),
    required("details", JSON),
)

# Transfers that failed.
returns = Table(
    "returns",
    metadata,
    Column("reference", Text, ForeignKey("payments.reference"), primary_key=True),
    required("at", Moment),
    required("author"),
    required("reason"),
)
