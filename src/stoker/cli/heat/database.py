"""Which stacks an operator's import takes from Heat's database, and what belongs to none."""

from __future__ import annotations

import collections
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from stoker.cli.heat.conversion import config_of, deployment_of
from stoker.cli.heat.records import Records
from stoker.cli.heat.settings import HeatSettings
from stoker.plugin import Failure
from stoker.store.heat_tables import HeatTables, Row


class HeatDatabase:
    def __init__(self, files: Sequence[Path]) -> None:
        self._settings = HeatSettings(files)
        self._tables = HeatTables(self._settings.database)
        with self._tables.reading() as tables:
            self._roots, resources = tables.root_stacks(), tables.physical_ids()
        self._holders = {row["nova_instance"]: row["stack_id"] for row in resources}

    def stacks(self, names: Sequence[str]) -> list[Row]:
        """Those with these names or ids or in these projects, or all. Raises Failure."""
        with self._tables.reading() as tables:  # an OS::Heat::Stack goes with the stack that has it
            holders = [self._holders.get(each["id"]) for each in self._roots]
            projects = {row["id"]: row["tenant"] for row in tables.rows("stack", "id", holders)}
        own = [s for s in self._roots if projects.get(self._holders.get(s["id"])) != s["tenant"]]
        for name in names:
            if not any(name in (each["id"], each["name"], each["tenant"]) for each in own):
                raise Failure(f'Heat has no stack, and no project with stacks, called "{name}"')
        return [s for s in own if not names or {s["id"], s["name"], s["tenant"]} & set(names)]

    def read(self, stack_id: str) -> Records:
        with self._tables.reading() as tables:
            return Records(tables, self._settings, stack_id)

    def loose_software(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Each project's configs and deployments that were made by the API, and by no stack."""
        found: dict[str, dict[str, Any]] = collections.defaultdict(
            lambda: {"configs": {}, "deployments": {}}
        )
        with self._tables.reading() as tables:
            every = [row["id"] for row in tables.ids("software_deployment")]
            deployments = tables.rows("software_deployment", "id", every)
            taken = {each["config_id"] for each in deployments if each["id"] in self._holders}
            for row in (each for each in deployments if each["id"] not in self._holders):
                found[row["tenant"]]["deployments"][row["id"]] = deployment_of(row)
            every = [row["id"] for row in tables.ids("software_config")]
            loose = [key for key in every if key not in taken and key not in self._holders]
            for row in tables.rows("software_config", "id", loose):
                found[row["tenant"]]["configs"][row["id"]] = config_of(row)
        yield from found.items()
