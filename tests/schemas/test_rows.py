from types import NoneType
from typing import get_args

import pytest

from schemas import rows
from schemas.tables import metadata

TABLES = {
    rows.ActivityRow: "activity",
    rows.AlertRow: "alerts",
    rows.AppealRow: "appeals",
    rows.AssessmentRow: "assessments",
    rows.AuditRow: "audits",
    rows.ClaimChangeRow: "claim_changes",
    rows.ClaimEventRow: "claim_events",
    rows.ClaimRow: "claims",
    rows.DecisionRow: "decisions",
    rows.JobRunRow: "job_runs",
    rows.LinkRow: "claim_links",
    rows.PaymentDecisionRow: "payment_decisions",
    rows.QueueRow: "review_queue",
    rows.RulingRow: "rulings",
    rows.UserRow: "users",
    rows.WorkerRow: "workers",
}


@pytest.mark.parametrize(("row", "table"), TABLES.items())
def test_a_row_has_its_tables_columns_and_may_be_none_where_they_may(row, table):
    # A decision's signature is too large to read with every row.
    columns = {column.name: column.nullable for column in metadata.tables[table].c if column.name != "embedding"}
    assert {name: NoneType in get_args(kind) for name, kind in row.__annotations__.items()} == columns
