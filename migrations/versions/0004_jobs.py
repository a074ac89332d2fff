"""Periodic jobs keep a lease and their result, and workers say which processes they can see."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

NEW_NAMES = {
    "settle": "settle_claims",
    "recalibrate": "recalibrate_tau",
    "watch certificates": "check_certificates",
    "watch drift": "check_drift",
    "tidy": "purge",
    "sqs": "poll_sqs",
}


def upgrade() -> None:
    op.add_column("workers", sa.Column("pid_namespace", sa.Text()))
    op.add_column("job_runs", sa.Column("leased_until", sa.DateTime(timezone=True)))
    op.add_column("job_runs", sa.Column("result", sa.JSON(none_as_null=True)))
    op.add_column("job_runs", sa.Column("error", sa.Text()))
    for old, new in NEW_NAMES.items():
        op.execute(sa.text("UPDATE job_runs SET job = :new WHERE job = :old").bindparams(old=old, new=new))
    op.execute("UPDATE job_runs SET job = 'list_source ' || substr(job, 6) WHERE job LIKE 'list %'")
