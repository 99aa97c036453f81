"""The graph of one root stack, grown as its values become known.

A nested stack or a group is a scope in this graph. It is opened when its facade, the resource that
stands for it, is ready; and the facade is done when the scope's end is reached.
"""

from __future__ import annotations

import collections
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stoker.graph import groups, wanted
from stoker.graph.binding import bind_root, changed_immutables
from stoker.graph.blueprint import Blueprint
from stoker.graph.nodes import Node, OutputNode, ParameterNode, ResourceNode, Result, ScopeEnd
from stoker.graph.results import GroupResult, NestedResult, Unavailable
from stoker.graph.scope import Identity, Scope
from stoker.graph.stored import Instance, Stored
from stoker.graph.targets import find_target
from stoker.graph.wanted import Wanted
from stoker.graph.wiring import wire
from stoker.hot import limits
from stoker.hot.diagnostics import Diagnostic
from stoker.hot.expressions import decide, value_of
from stoker.hot.scrubbing import Scrubber
from stoker.hot.template import ALWAYS, Definition, Template
from stoker.hot.values import UNKNOWN, Unknown, marks
from stoker.plugin import Failure, GroupType
from stoker.plugin.catalog import Catalog


class Graph:
    """Methods that can find problems return them. A caller that goes on after an error settles
    the node as `Unavailable`."""

    def __init__(
        self,
        blueprint: Blueprint,
        catalog: Catalog,
        stored: Stored,
        scrubber: Scrubber,
        *,
        sample: bool = False,
    ) -> None:
        """With `sample`, one member of a group stands for all those of its type."""
        self.blueprint, self.catalog, self.stored = blueprint, catalog, stored
        self.scrubber, self.sample = scrubber, sample
        self.size = 0
        self._ready: collections.deque[Node] = collections.deque()

    def open_root(
        self, identity: Identity, *, need_values: bool = True
    ) -> tuple[Scope, list[Diagnostic]]:
        template, environment = self.blueprint.template, self.blueprint.environment
        scope = Scope(identity, template, environment.registry, self.blueprint.files)
        given, defaults = environment.parameters, environment.parameter_defaults
        values, problems = bind_root(
            template, given, defaults, self.scrubber, need_values=need_values
        )
        self._open_template(scope, values)
        return scope, [*self.blueprint.problems, *problems, *scope.take_problems(())]

    def next(self) -> ResourceNode | OutputNode | ScopeEnd | None:
        """A node whose inputs are all known. An output comes evaluated, and is done."""
        node = self._ready.popleft() if self._ready else None
        if isinstance(node, OutputNode):
            self._evaluate_output(node)
        assert node is None or isinstance(node, ResourceNode | OutputNode | ScopeEnd)
        return node

    def again(self, node: Node) -> None:
        """Hand a node out once more, because what it was waiting for has happened."""
        self._ready.append(node)

    def want(self, node: ResourceNode) -> tuple[Wanted | None, list[Diagnostic]]:
        """None if the resource's type was not found, which its scope has reported."""
        if node.target is None:
            return None, []
        defaults = self.blueprint.environment.parameter_defaults
        result = wanted.evaluate(node, node.target, defaults, self.scrubber)
        return result, node.scope.take_problems(node.path, node.certain)

    def open(
        self, node: ResourceNode, want: Wanted, identity: Identity, instance: Instance | None
    ) -> list[Diagnostic]:
        """Expand a nested stack or a group into `node.inner`, which stays None if it cannot be."""
        outer, target = node.scope, want.target
        if len(node.path) > limits.STACK_DEPTH:
            message = f"Recursion depth exceeds {limits.STACK_DEPTH}."
            hint = "does this template include itself?"
            return [
                Diagnostic(message, node.definition.type_place, hint, "error", "limit", node.path)
            ]
        template = target.template or Template(outer.template.source)
        registry = outer.registry.inside(node.name, target.entry)
        scope = Scope(identity, template, registry, self.blueprint.files, node)
        if isinstance(target.kind, GroupType):
            self._open_group(node, scope, target.kind, want, instance)
        else:
            scope.facade_values = {
                "metadata": want.metadata,
                "deletion_policy": want.deletion_policy,
                "update_policy": want.update_policy,
            }
            node.inner, scope.result = scope, NestedResult(scope)
            self._open_template(scope, want.parameters)
        return scope.take_problems(node.path)

    def settle(self, node: ResourceNode, result: Result) -> None:
        node.result = result
        self._finish(node)

    def close(self, end: ScopeEnd) -> None:
        """Let the readers of a nested stack or a group go on."""
        end.done, scope = True, end.scope
        if scope.facade_node and scope.result:
            self.settle(scope.facade_node, scope.result)

    def _finish(self, node: Node) -> None:
        node.done = True
        for dependent in node.dependents:
            dependent.waiting -= 1
            if dependent.waiting == 0:
                self._ready.append(dependent)

    def _open_template(self, scope: Scope, values: Mapping[str, Any]) -> None:
        template = scope.template
        for name, value in {**scope.identity.pseudo_parameters(template), **values}.items():
            scope.parameters[name] = ParameterNode(scope, done=True, value=value)
        if type(scope.identity.id) is str:
            before = self.stored.parameters(scope.identity.id)
            for problem in changed_immutables(template, values, before):
                scope.report(problem)
        scope.check_conditions()
        for name, output in template.outputs.items():
            scope.outputs[name] = OutputNode(scope, output=output)
        self._populate(scope, self._enabled(scope, template.resources.values()))

    def _enabled(self, scope: Scope, definitions: Iterable[Definition]) -> list[ResourceNode]:
        nodes, key = [], scope.template.version.spell("condition")
        for written in definitions:
            always = written.condition is ALWAYS
            answer = always or decide(written.condition, written.place.at(key), scope)
            if answer is not False:
                nodes.append(ResourceNode(scope, definition=written, certain=answer is True))
        return nodes

    def _open_group(
        self,
        node: ResourceNode,
        scope: Scope,
        kind: GroupType,
        want: Wanted,
        instance: Instance | None,
    ) -> None:
        room = (limits.RESOURCES - self.size) // scope.copies
        state = groups.group_state(instance, self.stored, room)
        try:
            expansion, certain = groups.expand(kind, want.properties, instance, state)
        except Failure as error:
            scope.report(Diagnostic(str(error), node.definition.properties_place.key()))
            return
        if expansion is None:
            return
        scope.certain &= certain
        members = list(expansion.members)
        alike = collections.Counter(member.type for member in members)
        if self.sample and not any(member.after for member in members):
            members = list({member.type: member for member in reversed(members)}.values())[::-1]
        whole = len(members) == len(expansion.members)
        nodes = [
            ResourceNode(
                scope,
                definition=groups.definition_of(member, node),
                copies=1 if whole else alike[member.type],
            )
            for member in members
        ]
        node.inner, scope.result = (
            scope,
            GroupResult(kind, scope, expansion.data, certain and whole),
        )
        self._populate(scope, nodes)

    def _populate(self, scope: Scope, nodes: Sequence[ResourceNode]) -> None:
        self.size += scope.copies * sum(node.copies for node in nodes)
        if self.size > limits.RESOURCES:
            message = f"the stack would hold over {limits.RESOURCES:,} resources"
            place = scope.facade_node.definition.place.key() if scope.facade_node else None
            scope.report(Diagnostic(message, place, kind="limit"))
            return
        for node in nodes:
            scope.resources[node.name] = node
            node.target = find_target(node, self.blueprint, self.catalog)
        for node in wire(scope, nodes):
            node.target, node.result = None, Unavailable()
        everything: list[Node] = [*nodes, *scope.outputs.values()]
        for part in everything:
            scope.end.wait_for(part)
        # Depth first, so that endless nesting meets its limit before it grows wide.
        self._ready.extendleft(n for n in reversed([*everything, scope.end]) if not n.waiting)

    def _evaluate_output(self, node: OutputNode) -> None:
        scope, output = node.scope, node.output
        place = output.place.at(scope.template.version.spell("condition"))
        enabled = output.condition is ALWAYS or decide(output.condition, place, scope)
        try:
            node.value = None if enabled is False else value_of(output.value, scope)
            marks(node.value)
        except limits.TooLarge as error:
            node.value = UNKNOWN
            scope.report(Diagnostic(str(error), output.place.key(), kind="limit"))
        node.problems = scope.take_problems(scope.path, type(enabled) is not Unknown)
        if type(enabled) is Unknown:
            node.value = UNKNOWN
        elif node.error:
            node.value = None
        self._finish(node)
