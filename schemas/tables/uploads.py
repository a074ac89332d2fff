"""The receipts of uploads."""

from sqlalchemy import JSON, Column, Integer, Table, Text

from schemas.tables.base import Moment, identity, metadata, reference, required

uploads = Table(
    "uploads",
    metadata,
    identity(),
    required("at", Moment),
    required("author"),
    required("claims", Integer),
    # How many items met each fate. It stays when erasure deletes the items.
    required("fates", JSON),
)

# Each file of an upload, and each row of its manifest that met no file.
upload_items = Table(
    "upload_items",
    metadata,
    identity(),
    reference("upload_id", "uploads", index=True),
    required("name"),
    required("fate"),
    Column("remark", Text),
    reference("claim_id", "claims", nullable=True, index=True),
    reference("photo_id", "photos", nullable=True, index=True),
)
