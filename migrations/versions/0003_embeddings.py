"""Photos keep their embeddings, and decisions record the view and the insured crop that the model was told."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("decisions", sa.Column("view", sa.Text()))
    op.add_column("decisions", sa.Column("insured_crop", sa.Text()))
    op.create_table(
        "embeddings",
        sa.Column("photo_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("networks", sa.Text(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["photo_id"], ["photos.id"], name="embeddings_photo_id_fk"),
        sa.PrimaryKeyConstraint("photo_id", "networks", name="embeddings_pk"),
    )
