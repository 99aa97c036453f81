"""Reading the rows of Heat's own database. Its transactions are read-only."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from stoker.store.errors import StoreError

Row = dict[str, Any]

_READ_ONLY = {"sqlite": "PRAGMA query_only = ON"}
_JSON = {
    "raw_template": ("template", "files", "environment"),
    "raw_template_files": ("files",),
    "resource": ("rsrc_metadata", "properties_data"),
    "resource_properties_data": ("data",),
    "software_config": ("config",),
    "software_deployment": ("input_values", "output_values"),
}
_AT_ONCE = 500


class HeatTables:
    def __init__(self, url: str) -> None:
        try:
            parsed = sa.make_url(url)
            if parsed.get_backend_name() == "postgresql":
                parsed = parsed.set(drivername="postgresql+psycopg")
            elif parsed.get_backend_name() != "sqlite":
                # Distributions add parameters that only oslo.db knows.
                parsed = parsed.set(drivername="mysql+pymysql").difference_update_query(["plugin"])
            self._engine = sa.create_engine(
                parsed,
                isolation_level="SERIALIZABLE"
                if "sqlite" in parsed.drivername
                else "REPEATABLE READ",
            )
        except ImportError:
            raise StoreError("reading MySQL needs a driver: pip install 'stoker[heat]'") from None
        except (sa.exc.ArgumentError, ValueError):
            raise StoreError("the setting `connection` of [database] is not a URL") from None

    @contextlib.contextmanager
    def reading(self) -> Iterator[Reading]:
        """All that one block reads is of one moment."""
        try:
            with self._engine.connect() as connection:
                statement = _READ_ONLY.get(self._engine.name, "SET TRANSACTION READ ONLY")
                connection.exec_driver_sql(statement)
                yield Reading(connection)
        except sa.exc.DBAPIError as error:
            raise StoreError(f"Heat's database cannot be read: {error.orig}") from None


class Reading:
    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def rows(self, table: str, column: str, values: Sequence[Any]) -> list[Row]:
        """Those in which the column has one of the values, with their JSON parsed."""
        known, found = list(dict.fromkeys(v for v in values if v is not None)), list[Row]()
        for start in range(0, len(known), _AT_ONCE):
            where = sa.column(column).in_(known[start : start + _AT_ONCE])
            found += self._select(table, [sa.text("*")], where)
        return found

    def root_stacks(self) -> list[Row]:
        """The living ones, oldest first."""
        columns: list[Any] = [sa.column(name) for name in ("id", "name", "tenant", "created_at")]
        where = sa.column("deleted_at").is_(None), sa.column("owner_id").is_(None)
        return sorted(self._select("stack", columns, *where), key=lambda row: row["created_at"])

    def physical_ids(self) -> list[Row]:
        """The `nova_instance` and `stack_id` of each resource of a living stack."""
        stacks: Any = sa.select(sa.column("id")).select_from(sa.table("stack"))
        living = sa.column("stack_id").in_(stacks.where(sa.column("deleted_at").is_(None)))
        return self._select("resource", [sa.column("nova_instance"), sa.column("stack_id")], living)

    def ids(self, table: str) -> list[Row]:
        """The `id` and `tenant` of each row."""
        return self._select(table, [sa.column("id"), sa.column("tenant")])

    def _select(self, table: str, columns: Sequence[Any], *where: Any) -> list[Row]:
        query = sa.select(*columns).select_from(sa.table(table)).where(*where)
        found = [dict(row) for row in self._connection.execute(query).mappings()]
        for row in found:
            texts = (name for name in _JSON.get(table, ()) if type(row.get(name)) is str)
            row |= {name: json.loads(row[name]) for name in texts}
        return found
