"""Payments get amounts and frozen rows, seasons their terms, and claims their account.

A payment that was made before has no amount. It stands for its assessment's extent, and is frozen as it reads now.
"""

from datetime import UTC
from typing import Any

import sqlalchemy as sa
from alembic import op

from migrations.history import protect

revision = "0006"
down_revision = "0005"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)
PERSONAL = ("claim", "plot", "farmer", "submitter", "payee")
OTHER = ("season", "insured_crop", "region", "crop", "cause", "stage", "extent", "assessed_by")
EARLIER_PAYMENTS = sa.text(
    "SELECT p.batch_id, p.claim_id, p.assessment_id, c.name AS claim, c.plot, c.farmer, c.farmer AS payee, "
    "c.submitter, c.season, c.insured_crop, c.region, c.erased, a.crop, a.cause, a.stage, a.extent, a.at, "
    "coalesce(u.name, 'fast track') AS assessed_by FROM payments p JOIN claims c ON c.id = p.claim_id "
    "JOIN assessments a ON a.id = p.assessment_id LEFT JOIN users u ON u.id = a.user_id"
).columns(at=MOMENT)


def upgrade() -> None:
    op.add_column("claims", sa.Column("payment", sa.Text(), nullable=False, server_default="pending"))
    op.create_index("claims_payment_ix", "claims", ["payment"])
    for name in ("entitlement", "paid", "due", "why_unpaid"):
        op.add_column("claims", sa.Column(name, sa.Text()))
    op.execute("UPDATE claims SET payment = 'not_payable', why_unpaid = 'It was erased.' WHERE erased")
    op.execute(
        "UPDATE claims SET payment = 'paid', why_unpaid = NULL WHERE erased AND id IN (SELECT claim_id FROM payments)"
    )
    op.execute(
        "UPDATE claims SET payment = 'nothing_due', why_unpaid = 'No damage was found.' "
        "WHERE status = 'no_damage_found'"
    )
    op.add_column("assessments", sa.Column("other_causes", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column("assessments", sa.Column("loss_date", sa.Date()))
    _replace_payments()
    op.create_table("terms", *_signed(), *_texts("season"), sa.Column("content", sa.JSON(), nullable=False))
    op.create_table("cause_perils", *_signed(), *_texts("cause", "peril"))
    op.create_table("payment_decisions", *_signed(), _claim("claim_id", index=True), *_texts("decision", "reason"))
    op.create_table(
        "rulings",
        *_signed(),
        _claim("claim_id", index=True),
        _claim("other_id"),
        *_texts("ruling", "reason"),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in ("last_photo_id", "last_link_id")),
    )
    op.create_table("returns", _of_payment(), sa.Column("at", MOMENT, nullable=False), *_texts("author", "reason"))
    for table in ("payments", "terms", "cause_perils"):
        protect(table)
    for table in ("payment_decisions", "rulings", "returns"):
        protect(table, ["delete"])
    protect("payees", ["update"])


def _replace_payments() -> None:
    earlier = op.get_bind().execute(EARLIER_PAYMENTS).mappings().all()
    op.drop_table("payments")
    payments = op.create_table(
        "payments",
        sa.Column("reference", sa.Text(), primary_key=True),
        sa.Column("batch_id", ID, sa.ForeignKey("payment_batches.id"), nullable=False, index=True),
        _claim("claim_id", index=True),
        sa.Column("assessment_id", ID, sa.ForeignKey("assessments.id"), nullable=False),
        *(sa.Column(name, sa.Text()) for name in ("amount", "share", "currency")),
        sa.Column("details", sa.JSON(), nullable=False),
    )
    payees = op.create_table("payees", _of_payment(), sa.Column("details", sa.JSON(), nullable=False))
    rows, people = [], []
    for row in earlier:
        key = {"reference": f"B{row['batch_id']:05}-C{row['claim_id']:07}"}
        assessed_at = row["at"].astimezone(UTC) if row["at"].tzinfo else row["at"].replace(tzinfo=UTC)
        details = {name: row[name] for name in OTHER} | {"assessed_at": assessed_at.isoformat()}
        share = None if row["extent"] is None else str(row["extent"])
        ids = {name: row[name] for name in ("batch_id", "claim_id", "assessment_id")}
        rows.append(key | ids | {"share": share, "details": details})
        if not row["erased"]:
            people.append(key | {"details": {name: row[name] for name in PERSONAL}})
    op.bulk_insert(payments, rows)
    op.bulk_insert(payees, people)


def _signed() -> list[sa.Column[Any]]:
    return [sa.Column("id", ID, primary_key=True), sa.Column("at", MOMENT, nullable=False), *_texts("author")]


def _texts(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text(), nullable=False) for name in names]


def _claim(name: str, index: bool = False) -> sa.Column[Any]:
    return sa.Column(name, ID, sa.ForeignKey("claims.id"), nullable=False, index=index)


def _of_payment() -> sa.Column[Any]:
    return sa.Column("reference", sa.Text(), sa.ForeignKey("payments.reference"), primary_key=True)
