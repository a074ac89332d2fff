"""Alembic, configured in code so that it works from an installed wheel."""

from pathlib import Path

from sqlalchemy import Connection

from schemas.errors import BadInput

# Stated here so that opening an up-to-date database does not import Alembic. A test keeps it true.
HEAD = "0008"


def upgrade(connection: Connection, current: str | None) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.script import ScriptDirectory

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if current and current not in known:
        raise BadInput(f"The database has schema {current}; this cropclaim knows up to {HEAD}. Upgrade cropclaim.")
    command.upgrade(config, "head")
