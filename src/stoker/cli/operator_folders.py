"""Reading the operator's folders: `--environment-dir` and `--plugin-dir`."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path

import click

from stoker.cli.bundles import gather
from stoker.cli.terminal import Failed, print_reports, summary
from stoker.graph.model.blueprint import Blueprint, Bundle
from stoker.hot.diagnostics import Problems, reports
from stoker.hot.files import TEMPLATE_ENDINGS
from stoker.hot.operator_settings import OperatorSettings, read_operator_settings
from stoker.hot.source import OPERATORS, Source
from stoker.hot.versions import VERSION_KEYS

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

environment_dir_option = click.option(
    "--environment-dir",
    type=FOLDER,
    envvar="STOKER_ENVIRONMENT_DIR",
    show_envvar=True,
    help="A folder of environments, with their templates, that apply to every stack.",
)
plugin_dir_option = click.option(
    "--plugin-dir",
    type=FOLDER,
    envvar="STOKER_PLUGIN_DIR",
    show_envvar=True,
    help="A folder of Python modules, each with a table TYPES.",
)


def read_folder(folder: Path | None) -> OperatorSettings:
    if folder is None:
        return OperatorSettings()
    listed = sorted(path for path in folder.iterdir() if path.name.endswith(TEMPLATE_ENDINGS))
    found = gather(None, [path for path in listed if path.name[0] != "."], {})
    start = f"file://{os.path.normpath(folder.absolute())}/"
    if outside := next((name for name in found.files if not name.startswith(start)), None):
        raise Failed(f"{outside.removeprefix('file://')} must be inside {folder}")
    files = {OPERATORS + name.removeprefix(start): text for name, text in found.files.items()}
    named = [OPERATORS + name.removeprefix(start) for name in found.environment_files]
    problems = Problems()
    operator_settings = read_operator_settings(
        files, [n for n in named if not _is_template(n, files[n])], problems
    )
    blueprint = Blueprint(Bundle(None, operator=operator_settings.for_a_revision()))
    problems.extend(blueprint.operators_problems())
    # A line of an environment may hold a connection's secret.
    said = reports(dataclasses.replace(each, private=True) for each in problems)
    print_reports(said)
    if problems.errors:
        raise Failed(f"{folder} has {summary(said)}")
    return operator_settings


def _is_template(name: str, text: str) -> bool:
    data = Source(name, text, Problems()).data
    return type(data) is dict and any(key in data for key in VERSION_KEYS)
