"""Importing every project's stacks from Heat's database, with their trusts and stack users."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stoker.cli.client import Client, read_reports
from stoker.cli.heat import adoption
from stoker.cli.heat.conversion import Conversion
from stoker.cli.heat.database import HeatDatabase
from stoker.cli.heat.records import Records
from stoker.cli.terminal import Failed, count
from stoker.graph.model.blueprint import Bundle
from stoker.plugin import Failure
from stoker.store.errors import StoreError
from stoker.store.heat_tables import Row

Report = dict[str, Any]

_AT_ONCE = 4


def import_all(
    client: Client, files: Sequence[Path], names: Sequence[str], given: Bundle, *, dry_run: bool
) -> Iterator[tuple[int, Report]]:
    """Yield each stack's report, with the number of stacks. Raises Failed if none can be read."""
    try:
        heat = HeatDatabase(files)
        stacks = heat.stacks(names)
        client.send("GET", "maintenance", None, {})  # which only an operator may ask
        projects = {each["tenant"] for each in stacks}
        for project, software in () if dry_run else heat.loose_software():
            if not names or project in projects:
                client.of_project(project).call("PUT", body=software, under="imported-software")
    except (Failure, StoreError) as error:
        raise Failed(str(error)) from None
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        for report in pool.map(_Import(client, heat, given, dry_run).take, stacks):
            yield len(stacks), report
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass
class _Import:
    client: Client
    heat: HeatDatabase
    given: Bundle
    dry_run: bool

    def take(self, row: Row) -> Report:
        report: Report = {"project": row["tenant"], "name": row["name"], "id": row["id"]}
        try:
            return report | self._take(self.client.of_project(row["tenant"]), row["id"])
        except (Failure, Failed, StoreError) as error:
            return report | {"result": "failed", "reason": str(error)}

    def _take(self, client: Client, key: str) -> Report:
        records, here = self.heat.read(key), client.call("GET", key, "import")
        if here["imported"] and here["version"] == records.version:
            adoption.wait(client, key)  # an earlier run may have been stopped
            return {"result": "already imported"}
        if here["imported"] and here["changed"]:
            what = "has changed in both Heat and Stoker" if here["version"] else "is here already"
            hint = "to take Heat's again, first run `stoker down --abandon`"
            raise Failed(f"it {what}: {hint}")
        converted = Conversion(records)
        stack = converted.stack
        report: Report = {"resources": len(stack.paths), "notes": _notes(records, converted)}
        report |= {"agents": sorted(stack.agents), "left_over": converted.left_over}
        body = adoption.body(stack, self.given) | {"heat": converted.about()}
        name = stack.summary["stack_name"]
        checked = client.call("POST", name, "import", body=body | {"dry_run": True})
        report["notes"] += [f"warning: {each.message}" for each in read_reports(checked)]
        if self.dry_run:
            return report | {"result": "would be imported"}
        if here["imported"]:
            adoption.forget(client, key)
        client.call("POST", name, "import", body=body)
        adoption.wait(client, key)
        idle = records.root["action"] in ("SUSPEND", "DELETE")
        adoption.compare(client, stack, report, idle=idle)
        return report | {"result": "imported again" if here["imported"] else "imported"}


def _notes(records: Records, converted: Conversion) -> list[str]:
    root, notes = records.root, []
    if root["status"] == "FAILED":
        notes.append(f"it is {root['action']}_FAILED, as in Heat, and scales only after an update")
    elif converted.unfinished:
        notes.append("a stack nested in it has failed, so it is paused until `stoker resume`")
    if records.snapshots:
        notes.append(f"{count(records.snapshots, 'snapshot')} cannot be taken over")
    return notes
