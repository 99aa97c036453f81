"""`stoker types`: the resource types that are installed here."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from stoker.cli.completion import type_names
from stoker.cli.operator_folders import plugin_dir_option
from stoker.cli.terminal import Failed, heading, json_option, print_json, print_table, say
from stoker.graph.export.type_schema import describe_type
from stoker.hot.suggestions import closest
from stoker.plugin.catalog import Catalog, PluginError

_SCHEMA_ONLY = " (This cloud cannot make it.)"

offline_cloud_option = click.option(
    "--cloud", default="local", help="With any name but local, the types are OpenStack's."
)


@click.command()
@click.argument("name", metavar="[TYPE]", required=False, shell_complete=type_names)
@offline_cloud_option
@plugin_dir_option
@json_option
def types(name: str | None, cloud: str, plugin_dir: Path | None, as_json: bool) -> None:
    """List the resource types, or show one's properties and attributes.

    \b
    Example:
      stoker types OS::Nova::Server
    """
    catalog = installed_types(cloud, plugin_dir, load_all=name is None)
    try:
        if name is None:
            _list(catalog, as_json)
        else:
            _show(describe_type(catalog, _full_name(catalog, name)), as_json)
    except PluginError as error:
        raise Failed(str(error)) from None


def installed_types(cloud: str, plugin_dir: Path | None, *, load_all: bool = False) -> Catalog:
    catalog = Catalog.installed(cloud, plugin_dir)
    if load_all:
        catalog.loadable()
    for plugin, error in catalog.broken.items():
        say(f"warning: the plug-in {plugin} failed to load: {error}")
    return catalog


def _full_name(catalog: Catalog, name: str) -> str:
    ending = [full for full in catalog.names() if f"::{full}".lower().endswith(f"::{name.lower()}")]
    if len(ending) == 1:
        return ending[0]
    meant = " or ".join(ending) or closest(name, catalog.names())
    hint = f"did you mean {meant}?" if meant else "`stoker types` lists them"
    raise Failed(f'there is no type "{name}": {hint}')


def _list(catalog: Catalog, as_json: bool) -> None:
    summaries = {
        name: " ".join(catalog.description(name).partition("\n\n")[0].split())
        + _SCHEMA_ONLY * (catalog.status(name) != "supported")
        for name in catalog.loadable()
    }
    if as_json:
        print_json(summaries)
    else:
        print_table(list(summaries.items()))


def _show(described: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(described)
    click.echo(f"{click.style(described['name'], bold=True)}\n{described['description']}")
    if described["status"] != "supported":
        click.echo(_SCHEMA_ONLY.strip())
    attributes = [(k, a["type"], a["description"]) for k, a in described["attributes"].items()]
    properties = [
        ("  " * (len(path) - 1) + path[-1], kind, what)
        for path, kind, what in property_rows(described["properties"])
    ]
    sections = {"Properties": properties, "Attributes": attributes}
    for title, rows in sections.items():
        if rows:
            heading(title)
            print_table(rows, indent="  ")
    return None


def property_rows(
    properties: Mapping[str, Any], outer: Sequence[str] = ()
) -> Iterator[tuple[list[str], str, str]]:
    """Yield each property's path, its type, and a description of its rules."""
    for name, rule in properties.items():
        facts = ["Required."] * rule["required"]
        if rule.get("default") not in (None, "", [], {}):
            facts.append(f"Default: {json.dumps(rule['default'])}.")
        for constraint in rule.get("constraints", ()):
            if 0 < len(allowed := constraint.get("allowed_values", ())) <= 10:
                facts.append(f"One of {', '.join(map(str, allowed))}.")
        if not rule["update_allowed"] and not outer:
            facts.append(
                "It cannot change." if rule["immutable"] else "A change replaces the resource."
            )
        yield [*outer, name], rule["type"], " ".join([rule["description"], *facts])
        inside = rule.get("schema", {})
        keys = inside["*"].get("schema", {}) if "*" in inside else inside
        yield from property_rows(keys, [*outer, name])
