"""Which outputs of another stack a template reads through one Stoker::StackOutputs."""

from __future__ import annotations

from stoker.graph.builder.edges import parts_of
from stoker.graph.evaluation.results import GroupResult
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.model.wrappers import is_wrapped
from stoker.hot.expressions import first_argument, references, value_of
from stoker.hot.values import reveal
from stoker.plugin.builtin.stack_outputs import OUTPUTS

EVERY = "*"
"""In place of a name: the whole map is read, or which of it cannot be told."""


def outputs_read(node: ResourceNode, blueprint: Blueprint) -> tuple[str, ...]:
    scope, names = node.scope, set[str]()
    from_outside = scope.facade_node and blueprint.mentions(f"resource.{node.name}")
    if from_outside or is_wrapped(node) or isinstance(scope.result, GroupResult):
        names.add(EVERY)
    expressions = [output.value for output in scope.template.outputs.values()]
    for each in scope.resources.values():
        expressions += parts_of(each.definition)
        for link in each.links:
            expressions += link.written.options.values()
            if not isinstance(link.written.other, str):
                expressions.append(link.written.other)
    with scope.early():
        for call in (call for each in expressions for call in references(each, scope)):
            if call.function.reads == "resource" and first_argument(call, scope) == node.name:
                args = reveal(value_of(call.args, scope))
                if type(args) is list and args[1:2] != ["show"]:
                    is_named = args[1:2] == [OUTPUTS] and len(args) > 2 and type(args[2]) is str
                    names.add(args[2] if is_named else EVERY)
    return tuple(sorted(names))
