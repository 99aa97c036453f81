"""Reading a project's stacks by Heat's API, into its own adopt format. Every request is a GET."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote

from stoker.plugin import Failure
from stoker.plugin.remote import RemoteCloud

MASKED = "******"
_PAGE = 100
_AT_ONCE = 6
_ONLY_IN_HEAT = ("value", "data", "private_key", "public_key")
"""The types whose data only Heat has: generated strings, signals' data and key pairs."""
AGENT = "os-collect-config"
SECTIONS = ("parameters", "parameter_defaults", "resource_registry", "event_sinks")
_REMOTE = "OS::Heat::Stack"


@dataclass
class HeatStack:
    summary: Mapping[str, Any]
    data: dict[str, Any] = field(default_factory=dict)
    """The stack in Heat's adopt format."""
    paths: dict[str, str] = field(default_factory=dict)
    """Each resource, with its physical id."""
    agents: list[str] = field(default_factory=list)
    """The servers that poll Heat."""
    policies: list[str] = field(default_factory=list)
    """The resources that have a URL at Heat, which an alarm may call."""

    def hidden(self) -> list[str]:
        """The parameters whose values Heat has not revealed."""
        sections = (self.data["environment"].get(name, {}) for name in SECTIONS[:2])
        return list(dict.fromkeys(k for each in sections for k, v in each.items() if v == MASKED))

    def reveal(self, name: str, value: str) -> None:
        for section in (self.data["environment"].get(each, {}) for each in SECTIONS[:2]):
            if section.get(name) == MASKED:
                section[name] = value


class Heat:
    def __init__(self, cloud: RemoteCloud) -> None:
        self._cloud = cloud

    def stacks(self) -> list[dict[str, Any]]:
        """The project's root stacks, oldest first."""
        project, found = self._cloud.own_login().project, list[dict[str, Any]]()
        while True:
            marker = {"marker": found[-1]["id"]} if found else {}
            page = self._get("stacks", limit=_PAGE, show_hidden=True, **marker)["stacks"]
            if not page:
                return [each for each in found[::-1] if each.get("project", project) == project]
            found += page

    def owned_ids(self, summary: Mapping[str, Any]) -> set[str]:
        """An OS::Heat::Stack is listed as a root, though it belongs to the stack that made it."""
        at = ("stacks", summary["stack_name"], summary["id"], "resources")
        listed = self._get(*at, nested_depth=99, type=_REMOTE)["resources"]
        return {each["physical_resource_id"] for each in listed if each["resource_type"] == _REMOTE}

    def read(self, summary: Mapping[str, Any]) -> HeatStack:
        at = ("stacks", summary["stack_name"], summary["id"])
        stack = HeatStack(before := self._get(*at, resolve_outputs=False)["stack"])
        status = before["stack_status"]
        if not status.endswith("_COMPLETE") or status.startswith(("SUSPEND", "DELETE")):
            raise Failure(f"it is {status} in Heat, and must be complete and running")
        environment = self._get(*at, "environment")
        stack.data = self._entry(stack, before["stack_name"], before["id"], ()) | {
            "template": self._get(*at, "template"),
            "files": self._get(*at, "files") or {},
            "environment": {name: environment[name] for name in SECTIONS if environment.get(name)},
            "tags": before.get("tags"),
        }
        if stack.hidden():
            self._ask_for_export(stack, at)
        after = self._get(*at, resolve_outputs=False)["stack"]
        if any(after[key] != before[key] for key in ("stack_status", "updated_time")):
            raise Failure("it was changed in Heat while it was read: try again")
        return stack

    def _ask_for_export(self, stack: HeatStack, at: tuple[str, ...]) -> None:
        """An export has the hidden values, and changes nothing. Most operators turn it off."""
        try:
            told = self._get(*at, "export")["environment"]
        except Failure:
            return
        for section in SECTIONS[:2]:
            own = stack.data["environment"].get(section, {})
            own.update({k: told.get(section, {}).get(k, v) for k, v in own.items() if v == MASKED})

    def _entry(
        self, stack: HeatStack, name: str, key: str, path: tuple[str, ...]
    ) -> dict[str, Any]:
        at = ("stacks", name, key, "resources")
        listed = sorted(
            self._get(*at)["resources"], key=lambda e: (e["creation_time"], e["resource_name"])
        )
        nested = {each["resource_name"]: self._nested(each) for each in listed}
        leaves = [each for each in listed if nested[each["resource_name"]] is None]
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            details = pool.map(lambda each: self._leaf(stack, each, at, path), leaves)
            by_name = {
                each["resource_name"]: found for each, found in zip(leaves, details, strict=True)
            }
        resources = {}
        for each in listed:
            own, status = each["resource_name"], each["resource_status"]
            where = ".".join((*path, own))
            if status.endswith("IN_PROGRESS") or status.startswith(("INIT", "DELETE", "CREATE_F")):
                raise Failure(f"its resource {where} is {status} in Heat")
            stack.paths[where] = each["physical_resource_id"]
            if inner := nested[own]:
                resources[own] = inner[0]._entry(stack, *inner[1:], (*path, own))
            else:
                resources[own] = by_name[own]
        return {"id": key, "name": name, "resources": resources}

    def _nested(self, resource: Mapping[str, Any]) -> tuple[Heat, str, str] | None:
        """The Heat that has its stack, with that stack's name and id."""
        for link in resource["links"]:
            if link["rel"] == "nested":
                name, key = link["href"].split("/")[-2:]
                return self, unquote(name), key
        if resource["resource_type"] == _REMOTE and (key := resource["physical_resource_id"]):
            for heat in self._of_every_region():
                with contextlib.suppress(Failure):  # not every region has one
                    for found in heat._get("stacks", id=key, show_hidden=True)["stacks"]:
                        return heat, found["stack_name"], key
            raise Failure(f"no region's Heat shows the stack of {resource['resource_name']}")
        return None

    def _of_every_region(self) -> Iterator[Heat]:
        yield self
        for region in self._cloud.read("identity", "/regions")["regions"]:
            yield Heat(self._cloud.at({"region": region["id"]}))

    def _leaf(
        self,
        stack: HeatStack,
        resource: Mapping[str, Any],
        at: tuple[str, ...],
        path: tuple[str, ...],
    ) -> dict[str, Any]:
        name, key = resource["resource_name"], resource["physical_resource_id"]
        attributes = self._get(*at, name)["resource"].get("attributes") or {}
        if "public_key" in attributes and "private_key" not in attributes:
            attributes = self._get(*at, name, with_attr="private_key")["resource"]["attributes"]
        data = {k: attributes[k] for k in _ONLY_IN_HEAT if attributes.get(k) is not None}
        if attributes.keys() >= {"config_id", "output_values"}:  # a deployment
            data = attributes["output_values"]
        if "temp_url_sig=" in str(attributes.get("endpoint")):  # a handle in Swift
            data["endpoint"] = attributes["endpoint"]
        metadata = dict(self._get(*at, name, "metadata")["metadata"] or {})
        if metadata.pop(AGENT, None):  # which holds credentials for Heat
            metadata.pop("deployments", None)
            stack.agents.append(".".join((*path, name)))
        if attributes.keys() & {"alarm_url", "AlarmUrl"}:
            stack.policies.append(".".join((*path, name)))
        # Some types have no id in Heat, and every resource has one here.
        return {"resource_id": key or name, "resource_data": data or {}, "metadata": metadata}

    def _get(self, *steps: str, **query: Any) -> Any:
        path = "".join(f"/{quote(step, safe='')}" for step in steps)
        return self._cloud.read("orchestration", path, **query)


def chosen(heat: Heat, names: tuple[str, ...]) -> Iterator[Mapping[str, Any]]:
    """Return the named stacks, or all if none is named. An unknown name raises Failure."""
    stacks = heat.stacks()
    parts = {key for each in stacks for key in heat.owned_ids(each)} if len(stacks) > 1 else set()
    by_name = {each[key]: each for each in stacks for key in ("stack_name", "id")}
    for name in names:
        if name not in by_name:
            raise Failure(f'Heat has no stack "{name}" in this project')
        if by_name[name]["id"] in parts:
            raise Failure(f"{name} is a resource of another stack: import that one")
    requested = {by_name[name]["id"] for name in names} or {each["id"] for each in stacks} - parts
    return (each for each in stacks if each["id"] in requested)
