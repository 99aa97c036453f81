"""`stoker schema`."""

from __future__ import annotations

from pathlib import Path

import click

from stoker.cli.operator_folders import plugin_dir_option
from stoker.cli.terminal import print_json
from stoker.cli.types import installed_types, offline_cloud_option
from stoker.graph.export.json_schema import template_schema


@click.command()
@offline_cloud_option
@plugin_dir_option
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
def schema(cloud: str, plugin_dir: Path | None) -> None:
    """Print a JSON Schema of the language and the installed types, for editors.

    yaml-language-server uses it for a template that starts with this line:

    \b
      # yaml-language-server: $schema=hot.schema.json

    \b
    Example:
      stoker schema >hot.schema.json
    """
    print_json(template_schema(installed_types(cloud, plugin_dir, load_all=True)))
