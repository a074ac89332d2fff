"""Triggers by which the database itself refuses to change history."""

from collections.abc import Sequence

from alembic import op

REFUSAL = "history is append-only"


def protect(table: str, changes: Sequence[str] = ("update", "delete")) -> None:
    """Makes the database refuse these changes to a table's rows."""
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END $$"
        )
        op.execute(
            f"CREATE TRIGGER append_only BEFORE {' OR '.join(changes)} OR TRUNCATE ON {table} "
            "EXECUTE FUNCTION refuse_change()"
        )
        return
    for change in changes:
        op.execute(
            f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END"
        )
