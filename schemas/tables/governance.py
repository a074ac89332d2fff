"""Which bundle and tau decide, on what evidence, and who changed what."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Float, Integer, Table, Text, false

from schemas.tables.base import Moment, identity, metadata, reference, required

bundles = Table(
    "bundles",
    metadata,
    Column("name", Text, primary_key=True),
    required("location"),
    required("registered_at", Moment),
    required("manifest", JSON),
)

# The last row of each role holds.
bundle_changes = Table(
    "bundle_changes",
    metadata,
    identity(),
    required("at", Moment),
    required("author"),
    required("role"),
    Column("bundle", Text),
    required("note"),
)

# What a bundle on trial would have decided.
shadow_decisions = Table(
    "shadow_decisions",
    metadata,
    Column("bundle", Text, primary_key=True),
    reference("photo_id", "photos", primary_key=True),
    # Empty where the photo could no longer be read.
    Column("outcome", Text),
    Column("route", Text),
    Column("p_damaged", Float),
    Column("crop", Text),
    Column("condition", Text),
)

policies = Table(
    "policies",
    metadata,
    identity(),
    required("at", Moment),
    required("author"),
    required("content", JSON),
)

audits = Table(
    "audits",
    metadata,
    identity(),
    reference("claim_id", "claims", unique=True),
    required("drawn_at", Moment, index=True),
    required("share", Float),
    # The claim as it was scored at the draw. Empty where more than one bundle scored it.
    required("bundle"),
    required("score", Float),
    required("covered_score", Float),
    required("uncovered_perils"),
    required("crop"),
    required("single_photo", Boolean),
    required("region"),
    # Random. It orders the audits of one day, so that those answered first are a fair sample.
    required("ticket", Float, server_default="0"),
    # Whatever the model said, a flag, a reported loss or too little evidence would have sent it to a person.
    required("barred", Boolean, server_default=false()),
)

# Audits that were drawn before their group had a certificate, and that it turned out not to need.
audit_releases = Table(
    "audit_releases",
    metadata,
    reference("claim_id", "claims", primary_key=True),
    required("at", Moment),
)

# Each scheduled attempt to fit a candidate, with how many assessed claims there were to learn from.
refits = Table(
    "refits",
    metadata,
    identity(),
    required("at", Moment),
    required("claims", Integer),
    Column("bundle", Text),
    Column("why_not", Text),
)

tau_versions = Table(
    "tau_versions",
    metadata,
    identity(),
    required("content", JSON),
    required("evidence", JSON),
)

revocations = Table(
    "revocations",
    metadata,
    reference("tau_version_id", "tau_versions", primary_key=True),
    Column("certificate_group", Text, primary_key=True),
    Column("track", Text, primary_key=True),
    required("at", Moment),
    # The audit after the one that completed the contradiction.
    required("first_valid_audit", BigInteger),
    required("note"),
)

alerts = Table(
    "alerts",
    metadata,
    identity(),
    required("subject", index=True),
    required("message"),
    required("raised_at", Moment),
    Column("ended_at", Moment, index=True),
    Column("sent_at", Moment),
)

activity = Table(
    "activity",
    metadata,
    identity(),
    required("at", Moment),
    required("actor"),
    required("action"),
    required("detail"),
)

# The latest run of each periodic job. Two beats send everything twice, and whoever leases the job here runs it.
job_runs = Table(
    "job_runs",
    metadata,
    Column("job", Text, primary_key=True),
    required("started_at", Moment),
    # Empty unless that run has succeeded.
    Column("finished_at", Moment),
    Column("leased_until", Moment),
    Column("result", JSON(none_as_null=True)),
    Column("error", Text),
)
