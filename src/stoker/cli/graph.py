"""`stoker graph`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from stoker.cli.bundles import gather, input_options
from stoker.cli.client import Client, server_options
from stoker.cli.terminal import Failed, json_option, plain, print_json, print_reports, summary
from stoker.graph.export import outline
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.planner import plan
from stoker.hot.files import TEMPLATE_ENDINGS
from stoker.plugin.catalog import Catalog


@click.command()
@click.argument("name", metavar="NAME-OR-TEMPLATE")
@input_options
@click.option("--format", "form", type=click.Choice(["mermaid", "dot"]), default="mermaid")
@json_option
@server_options
def graph(
    name: str,
    environments: list[Path],
    parameters: dict[str, str],
    form: str,
    as_json: bool,
    url: str | None,
    project: str,
    os_cloud: str | None,
) -> None:
    """Print the resources of a stack or a template, with their dependencies and relationships.

    A template needs no server, and one member stands for each of its groups.

    \b
    Example:
      stoker graph web --format dot | dot -Tsvg >web.svg
    """
    if Path(name).is_file() or "/" in name or name.endswith(TEMPLATE_ENDINGS):
        found = _of_template(Path(name), environments, parameters)
    elif environments or parameters:
        raise click.UsageError("-e and -p go with a template, and there is no such file")
    else:
        found = Client(url, project, os_cloud).call("GET", name, "graph")
    if as_json:
        print_json(found)
    else:
        click.echo("\n".join(_Drawing(found, dot=form == "dot").lines()))


def _of_template(path: Path, environments: list[Path], parameters: dict[str, str]) -> Any:
    blueprint = Blueprint(gather(path, environments, parameters))
    checked = plan.validate(blueprint, Catalog.installed("local"))
    if errors := [report for report in checked.reports if report.severity == "error"]:
        print_reports(errors)
        raise Failed(f"{path} has {summary(errors)}")
    return outline.outline(outline.all_declared(checked.root))


class _Drawing:
    def __init__(self, found: dict[str, Any], *, dot: bool) -> None:
        self.edges, self.dot = found["edges"], dot
        self.ids = {each["resource"]: f"r{n}" for n, each in enumerate(found["resources"])}
        self.inside: dict[str | None, list[dict[str, Any]]] = {}
        for each in found["resources"]:
            self.inside.setdefault(each["within"], []).append(each)

    def lines(self) -> Iterator[str]:
        yield "digraph { rankdir=LR; node [shape=box]" if self.dot else "flowchart LR"
        yield from self._boxes(None, "  ")
        for edge in self.edges:
            one, other, kind = self.ids[edge["from"]], self.ids[edge["to"]], edge["kind"]
            if kind == outline.DEPENDS:
                yield f"  {one} {'->' if self.dot else '-->'} {other}"
            elif self.dot:
                yield f"  {one} -> {other} [style=dashed, label={self._label(kind)}]"
            else:
                yield f"  {one} -. {self._label(kind)} .-> {other}"
        if self.dot:
            yield "}"

    def _boxes(self, within: str | None, indent: str) -> Iterator[str]:
        for each in self.inside.get(within, ()):
            path = each["resource"]
            own, name = self.ids[path], path.removeprefix(f"{within}." if within else "")
            label = self._label(name, each["type"].rpartition("/")[2])
            box = f"{own} [label={label}]" if self.dot else f"{own}[{label}]"
            if path not in self.inside:
                yield indent + box
                continue
            yield indent + (f"subgraph cluster_{own} {{ {box}" if self.dot else f"subgraph {box}")
            yield from self._boxes(path, indent + "  ")
            yield indent + ("}" if self.dot else "end")

    def _label(self, *lines: str) -> str:
        texts = [" ".join(plain(line).split()) for line in lines]
        if self.dot:
            return json.dumps("\n".join(texts).replace("&", "&amp;"), ensure_ascii=False)
        safe = (re.sub(r"[^\w .:-]", lambda found: f"#{ord(found[0])};", text) for text in texts)
        return f'"{"<br>".join(safe)}"'
