"""All the rows of one of Heat's root stacks, as of one moment, with their secrets decrypted."""

from __future__ import annotations

import collections
import hashlib
from collections.abc import Iterable
from typing import Any

from stoker.cli.heat.settings import HeatSettings
from stoker.plugin import Failure
from stoker.store.heat_tables import Reading, Row


class Records:
    def __init__(self, tables: Reading, settings: HeatSettings, root_id: str) -> None:
        self.stacks: dict[str, Row] = {}
        self.resources: dict[str, list[Row]] = collections.defaultdict(list)
        """By their stack's id, oldest first. Each has its `data` and its `properties`."""
        self._read_tree(tables, root_id)
        if root_id not in self.stacks:
            raise Failure("it has been deleted in Heat")
        self.root = self.stacks[root_id]
        rows = [row for each in self.resources.values() for row in each]
        self._read_data(tables, settings, rows)
        used = [s["raw_template_id"] for s in self.stacks.values()]
        used += [row["current_template_id"] for row in rows]
        self.templates = _by_id(tables.rows("raw_template", "id", used))
        own = self.templates[self.root["raw_template_id"]]
        shared = tables.rows("raw_template_files", "id", [own["files_id"]])
        self.template, self.files = own["template"], (shared[0] if shared else own)["files"] or {}
        self.environment = _decrypted(own["environment"] or {}, settings)
        self.tags = [row["tag"] for row in tables.rows("stack_tag", "stack_id", [root_id])]
        self.snapshots = len(tables.rows("snapshot", "stack_id", [root_id]))
        ids = [row["nova_instance"] for row in rows]
        self.deployments = _by_id(tables.rows("software_deployment", "id", ids))
        configs = [each["config_id"] for each in self.deployments.values()]
        self.configs = _by_id(tables.rows("software_config", "id", configs))
        self.trust = None
        for each in tables.rows("user_creds", "id", [self.root["user_creds_id"]]):
            self.trust = settings.decrypt(each["decrypt_method"], each["trust_id"])

    @property
    def version(self) -> str:
        """It changes whenever Heat acts on the stack or on anything in it."""
        columns = ("id", "action", "status", "updated_at", "raw_template_id", "nova_instance")
        rows = (*self.stacks.values(), *(r for each in self.resources.values() for r in each))
        states = sorted(str([row.get(name) for name in columns]) for row in rows)
        return hashlib.sha256(str(states).encode()).hexdigest()

    def _read_tree(self, tables: Reading, root_id: str) -> None:
        """A nested stack's id is its resource's physical id, and so is an OS::Heat::Stack's."""
        ids, project = [root_id], None
        while ids:
            found = [s for s in tables.rows("stack", "id", ids) if s["deleted_at"] is None]
            project = project or next((each["tenant"] for each in found), None)
            new = _by_id(s for s in found if s["tenant"] == project and s["id"] not in self.stacks)
            self.stacks |= new
            rows = sorted(tables.rows("resource", "stack_id", list(new)), key=lambda r: r["id"])
            for row in rows:
                self.resources[row["stack_id"]].append(row)
            ids = [row["nova_instance"] for row in rows]

    def _read_data(self, tables: Reading, settings: HeatSettings, rows: list[Row]) -> None:
        keys = [row["rsrc_prop_data_id"] for row in rows]
        stored, by_id = _by_id(tables.rows("resource_properties_data", "id", keys)), _by_id(rows)
        for row in rows:
            older = {"data": row["properties_data"], "encrypted": row["properties_data_encrypted"]}
            kept = stored.get(row["rsrc_prop_data_id"], older)
            values = kept["data"] or {}
            row["properties"] = settings.decrypt_each(values) if kept["encrypted"] else values
            row["data"] = {}
        for each in tables.rows("resource_data", "resource_id", list(by_id)):
            value = each["value"]
            value = settings.decrypt(each["decrypt_method"], value) if each["redact"] else value
            by_id[each["resource_id"]]["data"][each["key"]] = value


def _decrypted(environment: dict[str, Any], settings: HeatSettings) -> dict[str, Any]:
    given = environment.get("parameters") or {}
    hidden = (name for name in environment.get("encrypted_param_names") or () if name in given)
    return environment | {"parameters": given | {n: settings.decrypt(*given[n]) for n in hidden}}


def _by_id(rows: Iterable[Row]) -> dict[Any, Row]:
    return {row["id"]: row for row in rows}
