"""Alembic's migrations. Each release must open what every earlier one stored."""

from __future__ import annotations

from pathlib import Path

import sqlalchemy as sa

from stoker.store.errors import StoreError

HEAD = "0005"
"""The newest file in `versions`. Knowing it lets most starts avoid importing Alembic."""


def check_format(connection: sa.Connection) -> None:
    if (found := _format(connection)) is None:
        raise StoreError("no server has used this database, so it holds nothing")
    if found != HEAD:
        raise StoreError(
            f"the database is from an older Stoker (format {found}): start a server, which "
            "upgrades it. To keep it as it is, first copy its file, or use pg_dump"
        )


def _format(connection: sa.Connection) -> str | None:
    found: str | None = None
    if sa.inspect(connection).has_table("alembic_version"):
        found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
    if found is not None and found > HEAD:
        raise StoreError(
            f"the database is from a newer Stoker (format {found}; this one reads up to {HEAD}): "
            "upgrade Stoker"
        )
    return found


def migrate(connection: sa.Connection) -> None:
    if _format(connection) == HEAD:
        return
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    command.upgrade(config, HEAD)
