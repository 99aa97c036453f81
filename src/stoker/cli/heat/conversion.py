"""From Heat's rows to the adopt data of an operator's import (see `apply/inheritance.py`)."""

from __future__ import annotations

import datetime
import json
import re
from collections.abc import Mapping
from typing import Any

from stoker.cli.heat.api import AGENT, SECTIONS, HeatStack
from stoker.cli.heat.records import Records
from stoker.plugin import Failure
from stoker.store.heat_tables import Row

_CREDENTIALS = ("user_id", "password", "access_key", "secret_key", "credential_id", "token")
_CHANGES = ("CREATE", "UPDATE", "ROLLBACK", "RESTORE", "ADOPT", "DELETE")
_SIGNED_URL = re.compile(r"https?://[^\s\"'\\]+\?[^\s\"'\\]*AWSAccessKeyId=(\w+)[^\s\"'\\]*")
_JSON_HEADERS = "-H 'Content-Type: application/json' -H 'Accept: application/json'"
_DEPLOYMENT = ("server_id", "config_id", "action", "status_reason", "input_values", "output_values")


class Conversion:
    def __init__(self, records: Records) -> None:
        """Raises Failure while Heat is at work on the stack."""
        self._records, root = records, records.root
        self.stack = HeatStack(
            {
                "stack_name": root["name"],
                "id": root["id"],
                "timeout_mins": root["timeout"],
                "disable_rollback": bool(root["disable_rollback"]),
            }
        )
        self.left_over: list[str] = []
        """Things that Heat still holds beside, or in place of, what its template declares."""
        self.unfinished = any(map(_is_unfinished, records.stacks.values()))
        rows = [row for each in records.resources.values() for row in each]
        if busy := [s for s in records.stacks.values() if s["status"] == "IN_PROGRESS"]:
            hint = "wait, or end it with `heat-manage reset_stack_status`"
            raise Failure(f"{busy[0]['name']} is {busy[0]['action']}_IN_PROGRESS in Heat: {hint}")
        self._in_use = json.dumps([row["properties"] for row in rows])
        self._signed = {found[1]: found[0] for found in _SIGNED_URL.finditer(self._in_use)}
        self.stack.data = self._stack(root, (), outdated=False) | {
            "template": records.template,
            "files": records.files,
            "environment": {k: v for k in SECTIONS if (v := records.environment.get(k))},
            "tags": records.tags,
        }

    def about(self) -> dict[str, Any]:
        """What only an operator may say of a stack."""
        records = self._records
        projects = {each["stack_user_project_id"] for each in records.stacks.values()}
        return {
            "trust": records.trust,
            "version": records.version,
            "projects": sorted(projects - {None, records.root["tenant"]}),
            "stack": _state(records.root),
            "unfinished": self.unfinished,
        }

    def _stack(self, stack: Row, path: tuple[str, ...], *, outdated: bool) -> dict[str, Any]:
        resources = {}
        for name, row in self._chosen(stack, path).items():
            state = _state(row)
            reached = row["current_template_id"] == stack["raw_template_id"]
            behind = outdated or (_is_unfinished(stack) and (_is_unfinished(row) or not reached))
            self.stack.paths[".".join((*path, name))] = row["nova_instance"] or ""
            if inner := self._records.stacks.get(row["nova_instance"]):
                resources[name] = self._stack(inner, (*path, name), outdated=behind) | state
            else:
                resources[name] = self._leaf(stack, row, (*path, name)) | state
                resources[name]["outdated"] = behind
        named = {"id": stack["id"], "name": stack["name"]}
        return named | {"resources": resources, "stack": _state(stack)}

    def _chosen(self, stack: Row, path: tuple[str, ...]) -> dict[str, Row]:
        """For each name, the newest row that was made whole, or else the newest that exists."""
        chosen: dict[str, Row] = {}
        rows = [row for row in self._records.resources[stack["id"]] if _exists(row)]
        for row in rows:
            name, older = row["name"], chosen.get(row["name"])
            retyped = self._type(row, row["current_template_id"]) not in (
                None,
                self._type(row, stack["raw_template_id"]),
            )
            if not (retyped or (older and _half_made(row) and not _half_made(older))):
                chosen[name] = row
        for row in rows:
            if chosen.get(row["name"]) is not row and row["nova_instance"]:
                self.left_over.append(f"{'.'.join((*path, row['name']))} ({row['nova_instance']})")
        return chosen

    def _type(self, row: Row, template_id: int | None) -> Any:
        template = self._records.templates.get(template_id, {}).get("template") or {}
        written = (template.get("resources") or template.get("Resources") or {}).get(row["name"])
        return (written.get("type") or written.get("Type")) if type(written) is dict else None

    def _leaf(self, stack: Row, row: Row, path: tuple[str, ...]) -> dict[str, Any]:
        data, metadata = row["data"], dict(row["rsrc_metadata"] or {})
        if agent := metadata.pop(AGENT, None):
            metadata.pop("deployments", None)
            if {"request", "zaqar"} & set(agent.get("collectors") or ()):  # Heat pushes to those
                self.stack.agents.append(".".join(path))
        entry = {
            "resource_id": row["nova_instance"] or row["name"],  # some types have no id in Heat
            "resource_data": {k: v for k, v in data.items() if k not in _CREDENTIALS},
            "metadata": metadata,
            "properties": row["properties"],
            "attributes": self._attributes(data),
        }
        if data.get("user_id"):
            project = stack["stack_user_project_id"]
            entry["user"] = {"id": data["user_id"], "project": project, "agent": agent}
        if deployment := self._records.deployments.get(row["nova_instance"]):
            entry["resource_data"] = deployment["output_values"] or {}
            entry["deployment"] = deployment_of(deployment)
            entry["config"] = config_of(self._records.configs[deployment["config_id"]])
        elif signals := self._signals_for(stack, row["properties"]):
            entry["resource_data"] |= signals
        return entry

    def _signals_for(self, stack: Row, properties: Mapping[str, Any]) -> dict[str, str]:
        """A wait condition's data, which Heat keeps with the handle that it names."""
        for name, key in (("handle", "data"), ("Handle", "Data")):
            handle = str(properties.get(name) or "").partition("?")[0]
            for row in self._records.resources[stack["id"]] if handle else ():
                if handle == row["nova_instance"] or handle.endswith(f"resources/{row['name']}"):
                    signals = (row["rsrc_metadata"] or {}).items()
                    return {key: json.dumps({k: v.get(key) for k, v in signals if type(v) is dict})}
        return {}

    def _attributes(self, data: Mapping[str, Any]) -> dict[str, Any]:
        """Each type takes those that it has. A handle's token has expired, so it gets a new one.

        Only where an update has failed does it keep the old one, or the next update would replace
        each server whose user data holds that.
        """
        signed = self._signed.get(data.get("access_key", ""))
        found = {"alarm_url": signed, "AlarmUrl": signed, "signal_url": data.get("heat_signal_url")}
        found["SecretAccessKey"] = data.get("secret_key")
        token, url = data.get("token"), data.get("endpoint")
        if self.unfinished and self._records.root["action"] != "CREATE":
            found["url"] = signed
            if token and token in self._in_use:
                options = f"-H 'X-Auth-Token: {token}' {_JSON_HEADERS} {url}"
                insecure = "--insecure " * (f"--insecure -i -X POST {options}" in self._in_use)
                command = f"curl {insecure}-i -X POST {options}"
                found |= {"token": token, "endpoint": url, "curl_cli": command}
        return {name: value for name, value in found.items() if value}


def config_of(row: Row) -> dict[str, Any]:
    parts = {key: (row["config"] or {}).get(key) for key in ("config", "options")}
    lists = {key: (row["config"] or {}).get(key) or [] for key in ("inputs", "outputs")}
    return {"name": row["name"], "group": row["group"], **parts, **lists}


def deployment_of(row: Row) -> dict[str, Any]:
    """Nothing waits any more for one that is still in progress."""
    status = "FAILED" if row["status"] == "IN_PROGRESS" else row["status"]
    updated_at = row["updated_at"] and _seconds(row["updated_at"])
    return {key: row[key] for key in _DEPLOYMENT} | {"status": status, "updated_at": updated_at}


def _is_unfinished(row: Row) -> bool:
    return row["action"] in _CHANGES and row["status"] != "COMPLETE"


def _exists(row: Row) -> bool:
    state = row["action"], row["status"]
    unmade = row["action"] == "INIT" or state == ("DELETE", "COMPLETE")
    return not (unmade or (_half_made(row) and not row["nova_instance"]))


def _half_made(row: Row) -> bool:
    return row["action"] in ("CREATE", "ADOPT") and row["status"] != "COMPLETE"


def _state(row: Row) -> dict[str, Any]:
    """A resource that is in progress in an idle stack was left so by a time-out or a crash."""
    return {
        "action": row["action"],
        "status": "COMPLETE" if row["status"] == "COMPLETE" else "FAILED",
        "reason": row["status_reason"] or "",
        "created_at": _seconds(row["created_at"]),
    }


def _seconds(moment: datetime.datetime | str) -> float:
    return datetime.datetime.fromisoformat(str(moment)).replace(tzinfo=datetime.UTC).timestamp()
