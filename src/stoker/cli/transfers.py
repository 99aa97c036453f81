"""`stoker import` and `export`: from Heat, and back."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from stoker.cli.bundles import FILE, gather, input_options
from stoker.cli.client import Client, remote_cloud, with_client
from stoker.cli.completion import stack_names
from stoker.cli.heat.api import Heat, chosen
from stoker.cli.heat.reports import lines
from stoker.cli.heat.tenant_import import TenantImport
from stoker.cli.terminal import Failed, count, json_option, plain, print_json, say
from stoker.graph.model.blueprint import Bundle
from stoker.plugin import Failure, Retry


@click.command("import")
@click.argument("names", metavar="[STACK]...", nargs=-1)
@click.option("--from-heat", "source", metavar="CLOUD", help="An entry of clouds.yaml.")
@click.option(
    "--heat-conf",
    "settings",
    type=FILE,
    multiple=True,
    help="As an operator: read every project's stacks from this heat.conf's database.",
)
@click.option("--all", "everything", is_flag=True, help="Every stack.")
@click.option("--dry-run", is_flag=True, help="Read and check the stacks, and import none.")
@click.option("--cloud", help="The server's name for that cloud, if it has another.")
@input_options
@json_option
@with_client
def import_stacks(
    client: Client,
    names: tuple[str, ...],
    source: str | None,
    settings: tuple[Path, ...],
    everything: bool,
    dry_run: bool,
    cloud: str | None,
    environments: list[Path],
    parameters: dict[str, str],
    as_json: bool,
) -> None:
    """Take over stacks from Heat, which is only read.

    With --from-heat, they are one project's, and arrive paused. -p gives a hidden parameter that
    Heat does not reveal, as KEY=VALUE or STACK:KEY=VALUE.

    With --heat-conf, they keep their trusts, and their guests and alarms go on working. A STACK
    may then be a project's id.

    -e stands in for an environment that Heat's operator has installed.

    \b
    Examples:
      stoker import --from-heat production --all --dry-run
      stoker import --from-heat production web -p web:db_password=secret
      stoker import --heat-conf /etc/heat/heat.conf --all --url URL --os-cloud admin
    """
    if bool(names) == everything:
        raise click.UsageError("name some stacks, or give --all")
    if bool(source) == bool(settings):
        raise click.UsageError("give either --from-heat or --heat-conf")
    if settings and (parameters or cloud):
        raise click.UsageError("-p and --cloud are only for --from-heat")
    given, reports = gather(None, environments, parameters), []
    if source:
        taken = _as_tenant(client, source, names, given, cloud, dry_run)
    else:
        from stoker.cli.heat.operator_import import import_all

        taken = import_all(client, settings, names, given, dry_run=dry_run)
    for total, report in taken:
        reports.append(report)
        first, *more = map(plain, lines(report))
        progress = f"[{len(reports)}/{total}] " if settings else ""
        if settings or not as_json:
            click.echo("\n".join([progress + first, *more]), err=as_json)
    if as_json:
        print_json(reports)
    if not reports:
        say("Heat has no stacks" + ("." if settings else " in this project."))
    if any(report["result"].startswith("imported") for report in reports):
        paused = "Each is paused until `stoker resume`. " if source else ""
        say(f"\n{paused}Heat's records are your way back. Do not update or delete")
        say("these stacks there, since that would act on the same resources.")
    if failed := sum(report["result"] == "failed" for report in reports):
        raise Failed(f"{count(failed, 'stack')} could not be imported")


def _as_tenant(
    client: Client,
    source: str,
    names: tuple[str, ...],
    given: Bundle,
    cloud: str | None,
    dry_run: bool,
) -> Iterator[tuple[int, dict[str, Any]]]:
    heat = Heat(remote_cloud(source))
    cloud = cloud or (None if client.os_cloud else source)
    try:
        summaries = list(chosen(heat, names))
    except (Failure, Retry) as error:
        raise Failed(str(error)) from None
    importer = TenantImport(client, heat, given, cloud, dry_run)
    return ((len(summaries), importer.take(summary)) for summary in summaries)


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
