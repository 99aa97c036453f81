"""`stoker validate`, which needs no server."""

from __future__ import annotations

import dataclasses
from pathlib import Path

import click

from stoker.cli.bundles import FILE, gather, input_options
from stoker.cli.operator_folders import environment_dir_option, plugin_dir_option, read_folder
from stoker.cli.terminal import Failed, json_option, localised, print_json, print_reports, summary
from stoker.cli.types import offline_cloud_option
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.planner import lookups, plan
from stoker.hot.diagnostics import Report
from stoker.plugin.catalog import Catalog


@click.command()
@click.argument("template", type=FILE)
@input_options
@offline_cloud_option
@environment_dir_option
@plugin_dir_option
@click.option("--strict", is_flag=True, help="Count warnings as errors.")
@json_option
def validate(
    template: Path,
    environments: list[Path],
    parameters: dict[str, str],
    cloud: str,
    environment_dir: Path | None,
    plugin_dir: Path | None,
    strict: bool,
    as_json: bool,
) -> None:
    """Check a template and all that it includes, offline.

    A parameter with no value is allowed; what depends on it is checked as far as can be.

    \b
    Example:
      stoker validate web.yaml -e production.yaml -p count=3
    """
    bundle = gather(template, environments, parameters)
    operator_settings = read_folder(environment_dir)
    blueprint = Blueprint(dataclasses.replace(bundle, operator=operator_settings.for_a_revision()))
    checked = plan.validate(blueprint, Catalog.installed(cloud, plugin_dir))
    counted = [each for each in checked.reports if strict and each.severity == "warning"]
    reports = [
        dataclasses.replace(each, severity="error") if each in counted else each
        for each in checked.reports
    ]
    if skipped := lookups.skipped(checked):
        message = f"these constraints need a cloud, so they were skipped: {', '.join(skipped)}"
        reports.append(Report("note", message, kind="skipped"))
    valid = all(report.severity != "error" for report in reports)
    if as_json:
        found = [dataclasses.asdict(localised(report)) for report in reports]
        print_json({"valid": valid, "diagnostics": found})
    else:
        print_reports(reports)
    if not valid:
        how = ", since --strict counts warnings" * bool(counted)
        raise Failed("" if as_json else f"{template} has {summary(reports)}{how}")
    if not as_json:
        warnings = summary(reports)
        click.echo(f"{template} is valid" + (f", with {warnings}" if warnings else ""))
