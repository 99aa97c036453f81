"""What a stack was made from: its template, environment and files."""

from __future__ import annotations

from typing import Any

from stoker.api.calls import Call
from stoker.api.heat.stacks import stack_of
from stoker.engine.service.queries import Resource, resources
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.stored import TEMPLATE
from stoker.graph.model.wrappers import FORWARDED
from stoker.hot.scrubber import Scrubber
from stoker.hot.values import MASK, conceal, mask
from stoker.hot.versions import LATEST
from stoker.store.records import Stack
from stoker.store.transaction import Transaction

_PSEUDO = ("OS::", "AWS::")


def template_of(call: Call, stack: Stack, blueprint: Blueprint) -> Any:
    if stack.parent_id is None:
        return blueprint.template.source.data
    if stack.template_text is not None:
        return blueprint.inline(stack.template_text)[0].source.data
    if stack.template_name in blueprint.files:
        return blueprint.nested(stack.template_name or "")[0].source.data
    with call.database.reading() as tx:  # a group has no file: write what it amounts to
        members = resources(tx, stack, decrypt=True)
        given = {member.name: _properties(tx, member) for member in members}
    written = {
        member.name: {
            "type": member.type,
            "properties": mask(given[member.name]),
            "depends_on": stack.declared.get(member.name, {}).get("needs", []),
        }
        for member in members
    }
    return {LATEST.key: LATEST.date, "resources": written}


def _properties(tx: Transaction, member: Resource) -> dict[str, Any]:
    """A member that is a template has its properties as the parameters of its own stack."""
    instance = member.instance
    if instance is None or instance.implementation != TEMPLATE:
        return instance.applied.properties if instance else {}
    inner = tx.get(Stack, instance.inner_id or "")
    given = {
        k: v for k, v in (inner.parameters if inner else {}).items() if not k.startswith(_PSEUDO)
    }
    forwarded = given.pop(FORWARDED, None)
    return given | (forwarded if type(forwarded) is dict else {})


def environment_of(stack: Stack, blueprint: Blueprint) -> dict[str, Any]:
    data = {**blueprint.environment.as_data(), "encrypted_param_names": []}
    if stack.parent_id is not None:
        own = stack.parameters.items()
        data["parameters"] = {name: value for name, value in own if not name.startswith(_PSEUDO)}
    return data


def show_template(call: Call) -> Any:
    stack = stack_of(call)
    return template_of(call, stack, Blueprint(call.requests.bundle_of(stack)))


def show_environment(call: Call) -> dict[str, Any]:
    stack = stack_of(call)
    blueprint = Blueprint(call.requests.bundle_of(stack))
    data = environment_of(stack, blueprint)
    hidden = {parameter.name for parameter in blueprint.parameters() if parameter.hidden}
    sections = [data["parameters"], data["parameter_defaults"]]
    scrubber = Scrubber()
    scrubber.learn([conceal(values.get(name)) for values in sections for name in hidden])
    for values in sections:
        values |= {name: MASK for name in values if name in hidden}
        values |= mask(scrubber.mark(values))
    return data | {"event_sinks": mask(data["event_sinks"])}


def show_files(call: Call) -> Any:
    return call.requests.bundle_of(stack_of(call)).files
