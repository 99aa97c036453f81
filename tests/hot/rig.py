"""Templates read and evaluated with no server."""

import textwrap

from stoker.graph.model.blueprint import Blueprint, Bundle
from stoker.graph.planner import plan
from stoker.hot.diagnostics import render
from stoker.plugin.catalog import Catalog

CATALOG = Catalog.installed("local")
HEAD = "heat_template_version: 2021-04-16\n"


def blueprint(template, *environments, files=(), **parameters):
    """Text is dedented, and gets the latest version unless it names one."""
    files = {name: _text(content) for name, content in dict(files).items()}
    names = [f"env{number}.yaml" for number in range(1, len(environments) + 1)]
    files |= {name: _text(content) for name, content in zip(names, environments, strict=True)}
    template = _text(template)
    if isinstance(template, str) and "ersion" not in template:
        template = HEAD + template
    return Blueprint(Bundle(template, "main.yaml", files, (), names, parameters))


def _text(content):
    return textwrap.dedent(content).lstrip("\n") if isinstance(content, str) else content


class Checked:
    def __init__(self, *arguments, **options):
        found = plan.validate(blueprint(*arguments, **options), CATALOG)
        self.reports = found.reports
        self.errors = [report for report in self.reports if report.severity == "error"]
        self.outputs = {name: node.value for name, node in found.root.outputs.items()}
        self.text = "\n".join(map(render, self.reports))

    def only(self):
        assert len(self.reports) == 1, self.text
        return self.reports[0]

    def clean(self):
        assert not self.reports, self.text
        return self.outputs


def evaluated(value, version="2021-04-16", **sections):
    """A value as the output `it`."""
    outputs = {"it": {"value": value}}
    return Checked({"heat_template_version": version, "outputs": outputs, **sections})
