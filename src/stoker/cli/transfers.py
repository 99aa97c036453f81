"""`stoker import` and `export`: from Heat, and back."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from stoker.cli.bundles import gather, input_options
from stoker.cli.client import Client, read_reports, remote_cloud, with_client
from stoker.cli.completion import stack_names
from stoker.cli.event_stream import poll
from stoker.cli.heat_stacks import Heat, HeatStack, chosen
from stoker.cli.terminal import Failed, count, json_option, plain, print_json, print_reports, say
from stoker.graph.model.blueprint import Bundle
from stoker.plugin import Failure, Retry

_ADVICE = {
    "agents": "its agent still calls Heat; give it the server's attribute os_collect_config",
    "policies": "its URL at Heat still scales the group there; point its callers at alarm_url",
    "left_out": "Heat has it, and the template does not declare it here, so it is not managed",
    "changes": "the next update would change it; see `stoker plan`",
    "drifted": "it differs from its template; see `stoker drift`",
}


@dataclass
class Importer:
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
            if report["asks_for"] and self.dry_run:  # its stars may meet no constraint
                return report | {"result": "would be imported"}
            accepted = self.client.call("POST", name, "import", body=self._body(stack))
            if self.dry_run:
                print_reports(read_reports(accepted))
                return report | {"result": "would be imported"}
            self._wait(key)
            return report | self._compare(stack) | {"result": "imported"}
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

    def _body(self, stack: HeatStack) -> dict[str, Any]:
        return {
            "adopt_stack_data": stack.data,
            "files": self.given.files,
            "environment_files": self.given.environment_files,
            "timeout_mins": stack.summary.get("timeout_mins"),
            "disable_rollback": stack.summary.get("disable_rollback"),
            "cloud": self.cloud,
            "dry_run": self.dry_run,
        }

    def _wait(self, key: str) -> None:
        answers = list(poll(self.client, key, 0))
        if answers[-1]["stack"]["status"] != "ADOPT_COMPLETE":
            events = (event for answer in answers for event in answer["events"])
            why = next(
                (e["reason"] for e in events if e["resource"] is None and "FAILED" in e["status"]),
                "",
            )
            self.client.call("DELETE", key, abandon=True)
            list(poll(self.client, key, 0))
            raise Failed(f"{why or 'it was interrupted'}; nothing has been taken over")

    def _compare(self, stack: HeatStack) -> dict[str, list[str]]:
        key = stack.summary["id"]
        ours = {each["resource"] for each in self.client.call("GET", key)["resources"]}
        plan = self.client.call("POST", key, "plan", body={"existing": True})
        return {
            "left_out": sorted(stack.paths.keys() - ours),
            "changes": [each["resource"] for each in plan["changes"]],
            "drifted": [e["resource"] for e in self.client.call("POST", key, "drift")["resources"]],
        }


def _lines(report: Mapping[str, Any]) -> Iterator[str]:
    size = f", with {count(report['resources'], 'resource')}" if "resources" in report else ""
    ending = f": {report['reason']}" if "reason" in report else size
    yield f"{report['name']}: {report['result']}{ending}"
    if "reason" not in report:
        yield from (
            f"  it will ask for the hidden parameter {n}" for n in report.get("asks_for", ())
        )
        for key, advice in _ADVICE.items():
            yield from (f"  {resource}: {advice}" for resource in report.get(key, ()))


@click.command("import")
@click.argument("names", metavar="[STACK]...", nargs=-1)
@click.option(
    "--from-heat", "source", metavar="CLOUD", required=True, help="An entry of clouds.yaml."
)
@click.option("--all", "everything", is_flag=True, help="Every stack of the project.")
@click.option("--dry-run", is_flag=True, help="Read and check the stacks, and import none.")
@click.option("--cloud", help="The server's name for that cloud, if it has another.")
@input_options
@json_option
@with_client
def import_stacks(
    client: Client,
    names: tuple[str, ...],
    source: str,
    everything: bool,
    dry_run: bool,
    cloud: str | None,
    environments: list[Path],
    parameters: dict[str, str],
    as_json: bool,
) -> None:
    """Take over stacks from Heat, which is only read. They arrive paused.

    -p gives a hidden parameter that Heat does not reveal, as KEY=VALUE or STACK:KEY=VALUE.
    -e stands in for an environment that Heat's operator has installed.

    \b
    Examples:
      stoker import --from-heat production --all --dry-run
      stoker import --from-heat production web -p web:db_password=secret
    """
    if bool(names) == everything:
        raise click.UsageError("name some stacks, or give --all")
    heat, given = Heat(remote_cloud(source)), gather(None, environments, parameters)
    importer = Importer(
        client, heat, given, cloud or (None if client.os_cloud else source), dry_run
    )
    reports = []
    try:
        summaries = chosen(heat, names)
    except (Failure, Retry) as error:
        raise Failed(str(error)) from None
    for summary in summaries:
        reports.append(importer.take(summary))
        for line in () if as_json else _lines(reports[-1]):
            click.echo(plain(line))
    if as_json:
        print_json(reports)
    if not reports:
        say("Heat has no stacks in this project.")
    if any(report["result"] == "imported" for report in reports):
        say("\nEach is paused until `stoker resume`. Heat's records are your way back. Do not")
        say("update or delete these stacks there, since that would act on the same resources.")
    if failed := sum(report["result"] == "failed" for report in reports):
        raise Failed(f"{count(failed, 'stack')} could not be imported")


@click.command()
@click.argument("name", shell_complete=stack_names)
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False), help="A new file, for your eyes only."
)
@json_option
@with_client
def export(client: Client, name: str, output: str | None, as_json: bool) -> None:
    """Write a stack as JSON, in Heat's adopt format. It holds secrets. The stack stays.

    \b
    Example:
      stoker export web -o web.json
    """
    data = client.call("GET", name, "export")
    if output is None:
        return print_json(data)
    try:
        with os.fdopen(os.open(output, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            json.dump(data, file, indent=2)
    except OSError as error:
        raise Failed(f"{output} cannot be written: {error.strerror}") from None
    return say(f"Wrote {output}.")
