"""Heat's words for the errors whose text its clients match."""

from __future__ import annotations

import re

from stoker.hot.diagnostics import Invalid, Report, render

_PROPERTY = re.compile(r"resources\.[^.]+\.properties\.[^.\[]+")


def message_for(error: Invalid) -> str:
    """Word an error as Heat does. Its places are still in the body's `diagnostics`."""
    errors = [report for report in error.reports if report.severity == "error"]
    if errors[0].kind == "facade":
        return errors[0].message
    kind, _, region = errors[0].kind.partition(":")
    if kind == "remote":
        where = "using Heat endpoint" + f' at region "{region}"' * bool(region)
        return f'Failed validating stack template {where} due to "ERROR: {errors[0].message}"'
    return "\n\n".join(render(report).replace("error: ", _prefix(report), 1) for report in errors)


def _prefix(report: Report) -> str:
    found = _PROPERTY.match(report.path)
    if report.through and report.kind == "property":
        around = "".join(f"resources.{n}<{file or 'nested_stack'}>." for n, file in report.through)
        return f"{around}resources.{report.within.rpartition('.')[2]}: : "
    return f"Property error: : {found[0]}: : " if found and report.kind == "parameter" else ""
