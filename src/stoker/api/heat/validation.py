"""Validating a template, and describing its parameters."""

from __future__ import annotations

import json
from typing import Any

from starlette.responses import Response

from stoker.api.bodies import read_bundle
from stoker.api.calls import Call
from stoker.api.models import TemplateRequest
from stoker.api.routing import reply
from stoker.graph.model.nodes import Scope
from stoker.graph.planner.plan import validate
from stoker.hot import constraints
from stoker.hot.environment import Environment
from stoker.hot.files import TEMPLATE_ENDINGS
from stoker.hot.parameter_reader import CFN_TYPES
from stoker.hot.parameters import Parameter
from stoker.hot.values import marks, mask

_TYPE_NAMES = {kind: name for name, kind in CFN_TYPES.items()}


def validate_template(call: Call) -> Response:
    """Heat does not check what a nested template passes further down, so here that is a warning."""
    blueprint = call.requests.blueprint(read_bundle(call.body().read(TemplateRequest)))
    found = validate(blueprint, call.requests.catalog())
    lenient = [report for report in found.reports if report.kind == "undeclared" and report.through]
    found.reports = [report for report in found.reports if report not in lenient]
    root = found.checked().root
    call.requests.access.check_plan(found)
    answer = _describe(root, blueprint.environment, call.flag("show_nested"))
    environment = blueprint.environment.as_data()
    environment["event_sinks"] = mask(environment["event_sinks"])
    for node in root.resources.values():  # Heat lists a file that is used as a type
        if (name := node.definition.type).endswith(TEMPLATE_ENDINGS):
            environment["resource_registry"].setdefault(name, name)
    warnings = ", ".join(f"299 - {json.dumps(report.message[:200])}" for report in lenient[:5])
    headers = {"warning": warnings} if warnings else {}
    return reply(answer | {"Environment": environment}, 200, **headers)


def _describe(scope: Scope, environment: Environment, nested: bool) -> dict[str, Any]:
    template = scope.template
    described: dict[str, Any] = {
        "Description": template.description or "No description",
        "Parameters": {
            name: _parameter(parameter, scope, environment)
            for name, parameter in template.parameters.items()
        },
    }
    if template.parameter_groups:
        described["ParameterGroups"] = template.parameter_groups
    inner = {name: node for name, node in scope.resources.items() if nested and node.inner}
    if inner:
        described["NestedParameters"] = {
            name: {"Type": node.definition.type} | _describe(node.inner, environment, nested)
            for name, node in inner.items()
            if node.inner
        }
    return described


def _parameter(parameter: Parameter, scope: Scope, environment: Environment) -> dict[str, Any]:
    described: dict[str, Any] = {
        "Type": _TYPE_NAMES[parameter.type],
        "Description": parameter.description,
        "Label": parameter.label,
        "NoEcho": str(parameter.hidden).lower(),
    }
    default = environment.parameter_defaults.get(parameter.name)
    default = parameter.default if default is None or default.value is None else default.value
    if default is not None:
        described["Default"] = default
    value = scope.parameters[parameter.name].value
    if scope.facade_node is None and parameter.name in environment.parameters:
        described["Value"] = environment.parameters[parameter.name].value
    elif scope.facade_node is not None and value != default and not marks(value).unknown:
        described["Value"] = mask(value)
    if parameter.tags:
        described["Tags"] = list(parameter.tags)
    for constraint in parameter.constraints:
        described |= {key: v for key, v in _constraint(constraint).items() if v is not None}
    if words := [c.description for c in parameter.constraints if c.description]:
        described["ConstraintDescription"] = " ".join(words)
    return described


def _constraint(constraint: constraints.Constraint) -> dict[str, Any]:
    match constraint:
        case constraints.Length(low, high):
            return {"MinLength": low, "MaxLength": high}
        case constraints.Range(low, high):
            return {"MinValue": low, "MaxValue": high}
        case constraints.Modulo(step, offset):
            return {"Step": step, "Offset": offset}
        case constraints.AllowedValues(values):
            return {"AllowedValues": list(values)}
        case constraints.AllowedPattern(pattern):
            return {"AllowedPattern": pattern}
        case constraints.CustomConstraint(name):
            return {"CustomConstraint": name}
