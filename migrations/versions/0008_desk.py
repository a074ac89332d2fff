"""Uploads keep a receipt, claims are found by part of a name, and API tokens expire.

A token from before gets a year. Those of disabled users are deleted, so that enabling the user brings none back.
"""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from alembic import op

from schemas.searching import search_text

revision = "0008"
down_revision = "0007"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("claims", sa.Column("search_text", sa.Text(), nullable=False, server_default=""))
    op.add_column("viewings", sa.Column("saw_answers", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("manifest_rows", sa.Column("folder", sa.Text()))
    has_retakes = sa.text("retakes IS NOT NULL")
    op.create_index("claims_retakes_ix", "claims", ["id"], postgresql_where=has_retakes, sqlite_where=has_retakes)
    _fill_search_text()
    for column in ("season", "insured_crop", "region"):
        op.create_index(f"claims_{column}_ix", "claims", [column])
    op.create_index("claims_counts_ix", "claims", ["reason", "status", "photos"])
    _add_receipts()
    op.execute("DELETE FROM credentials WHERE user_id IN (SELECT id FROM users WHERE disabled)")
    expire = sa.text("UPDATE credentials SET expires_at = :then WHERE expires_at IS NULL")
    op.execute(expire.bindparams(sa.bindparam("then", datetime.now(UTC) + timedelta(days=365), MOMENT)))


def _add_receipts() -> None:
    op.create_table(
        "uploads",
        sa.Column("id", ID, primary_key=True),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("claims", sa.Integer(), nullable=False),
        sa.Column("fates", sa.JSON(), nullable=False),
    )
    op.create_table(
        "upload_items",
        sa.Column("id", ID, primary_key=True),
        sa.Column("upload_id", ID, sa.ForeignKey("uploads.id"), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("fate", sa.Text(), nullable=False),
        sa.Column("remark", sa.Text()),
        sa.Column("claim_id", ID, sa.ForeignKey("claims.id")),
        sa.Column("photo_id", ID, sa.ForeignKey("photos.id")),
    )
    for column in ("upload_id", "claim_id", "photo_id"):
        op.create_index(f"upload_items_{column}_ix", "upload_items", [column])


def _fill_search_text() -> None:
    connection, last = op.get_bind(), 0
    following = sa.text(
        "SELECT id, name, plot, farmer, farmer_name, phone, payee FROM claims WHERE id > :last ORDER BY id LIMIT 5000"
    )
    while rows := connection.execute(following, {"last": last}).all():
        texts = [{"id": row[0], "text": search_text(row[1:])} for row in rows]
        connection.execute(sa.text("UPDATE claims SET search_text = :text WHERE id = :id"), texts)
        last = rows[-1][0]
