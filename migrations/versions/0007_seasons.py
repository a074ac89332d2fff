"""Claims are watched through their season, audits get an order of their own, and the queue gets priorities.

A policy that never set the cap on damaged claims among the cleared gets the new default.
"""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from alembic import op

from migrations.history import protect

revision = "0007"
down_revision = "0006"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)
CAP = "most_damaged_among_cleared"


def upgrade() -> None:
    added: dict[str, list[sa.Column[Any]]] = {
        "claims": [
            sa.Column("phone", sa.Text()),
            _flag("for_learning"),
            _flag("watched"),
            sa.Column("photo_due", sa.Date()),
            sa.Column("retakes", sa.JSON()),
        ],
        "photos": [sa.Column("greenness", sa.Float())],
        "assessments": [sa.Column("loss_reported", sa.Date()), _flag("ends_audit")],
        "audits": [sa.Column("ticket", sa.Float(), nullable=False, server_default="0"), _flag("barred")],
        "review_queue": [sa.Column("priority", sa.Integer(), nullable=False, server_default="3")],
    }
    for table, columns in added.items():
        for column in columns:
            op.add_column(table, column)
    for name in ("for_learning", "watched", "photo_due"):
        op.create_index(f"claims_{name}_ix", "claims", [name])
    op.create_index("assessments_at_ix", "assessments", ["at"])
    for first in ([], ["region"], ["crop"], ["reason"]):
        old, new = [*first, "deadline", "rank", "claim_id"], [*first, "priority", "deadline", "rank", "claim_id"]
        op.drop_index(f"review_queue_{'_'.join(old)}_ix")
        op.create_index(f"review_queue_{'_'.join(new)}_ix", "review_queue", new)
    _add_tables()
    now = datetime.now(UTC)
    _lower_the_cap(now)
    refresh = sa.text("UPDATE claims SET due_at = :now WHERE NOT erased AND status IN ('open', 'in_review', 'retake')")
    op.execute(refresh.bindparams(sa.bindparam("now", now, MOMENT)))


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())


def _add_tables() -> None:
    op.create_table(
        "audit_releases",
        sa.Column("claim_id", ID, sa.ForeignKey("claims.id"), primary_key=True),
        sa.Column("at", MOMENT, nullable=False),
    )
    protect("audit_releases")
    op.create_table(
        "refits",
        sa.Column("id", ID, primary_key=True),
        sa.Column("at", MOMENT, nullable=False),
        sa.Column("claims", sa.Integer(), nullable=False),
        sa.Column("bundle", sa.Text()),
        sa.Column("why_not", sa.Text()),
    )
    op.create_table(
        "greenness_medians",
        sa.Column("crop", sa.Text(), primary_key=True),
        sa.Column("region", sa.Text(), primary_key=True),
        sa.Column("week", sa.Date(), primary_key=True),
        sa.Column("median", sa.Float(), nullable=False),
        sa.Column("plots", sa.Integer(), nullable=False),
        sa.Column("last_decision_id", sa.BigInteger(), nullable=False),
    )


def _lower_the_cap(now: datetime) -> None:
    policies = sa.table(
        "policies", sa.column("id"), sa.column("at", MOMENT), sa.column("author"), sa.column("content", sa.JSON)
    )
    contents = op.get_bind().scalars(sa.select(policies.c.content).order_by(policies.c.id)).all()
    if contents and all(content.get(CAP) == 1 for content in contents):
        op.bulk_insert(policies, [{"at": now, "author": "cropclaim", "content": contents[-1] | {CAP: 0.1}}])
