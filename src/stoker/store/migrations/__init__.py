"""Alembic's migrations. Each release must open what every earlier one stored."""

from __future__ import annotations

from pathlib import Path

import sqlalchemy as sa

from stoker.store.errors import StoreError

HEAD = "0002"
"""The newest file in `versions`. Knowing it spares most starts the import of Alembic."""


def migrate(connection: sa.Connection) -> None:
    found = None
    if sa.inspect(connection).has_table("alembic_version"):
        found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if found == HEAD:
        return
    if found is not None and found > HEAD:
        raise StoreError(
            f"the database is from a newer Stoker (format {found}; this one reads up to {HEAD}): "
            "upgrade Stoker"
        )
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, HEAD)
