"""Importing one project's stacks, from what Heat's API tells its user."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import click

from stoker.cli.client import Client, read_reports
from stoker.cli.heat import adoption
from stoker.cli.heat.api import Heat, HeatStack
from stoker.cli.terminal import Failed, plain, print_reports
from stoker.graph.model.blueprint import Bundle
from stoker.plugin import Failure, Retry


@dataclass
class TenantImport:
    client: Client
    heat: Heat
    given: Bundle
    cloud: str | None
    dry_run: bool

    def take(self, summary: Mapping[str, Any]) -> dict[str, Any]:
        name, key = summary["stack_name"], summary["id"]
        report: dict[str, Any] = {"name": name, "id": key}
        try:
            if self.client.call("GET", key, "import")["imported"]:
                return report | {"result": "already imported"}
            stack = self.heat.read(summary)
            report |= {"agents": sorted(stack.agents), "policies": sorted(stack.policies)}
            report |= {"resources": len(stack.paths), "asks_for": self._fill_in(stack)}
            if report["asks_for"] and self.dry_run:  # the masked value may break a constraint
                return report | {"result": "would be imported"}
            body = adoption.body(stack, self.given) | {"cloud": self.cloud, "dry_run": self.dry_run}
            accepted = self.client.call("POST", name, "import", body=body)
            if self.dry_run:
                print_reports(read_reports(accepted))
                return report | {"result": "would be imported"}
            adoption.wait(self.client, key)
            adoption.compare(self.client, stack, report)
            return report | {"result": "imported"}
        except (Failure, Retry, Failed) as error:
            return report | {"result": "failed", "reason": str(error)}

    def _fill_in(self, stack: HeatStack) -> list[str]:
        """Set the hidden parameters that the user gave, and return those still missing."""
        own, given = stack.summary["stack_name"], self.given.parameters
        for name in stack.hidden():
            value = given.get(f"{own}:{name}", given.get(name))
            if value is None and sys.stdin.isatty() and not self.dry_run:
                question = plain(f"The hidden parameter {name} of {own}")
                value = click.prompt(question, hide_input=True, confirmation_prompt=True, err=True)
            if value is not None:
                stack.reveal(name, value)
        if (missing := stack.hidden()) and not self.dry_run:
            flags = " ".join(f"-p {own}:{name}=VALUE" for name in missing)
            raise Failed(f"Heat does not reveal its hidden parameters: pass {flags}")
        return missing
