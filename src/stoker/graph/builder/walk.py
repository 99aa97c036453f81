"""The graph of one root stack, grown as its values become known.

A nested stack or a group is a scope in this graph. It is opened when its facade, the resource that
stands for it, is ready; and the facade is done when the scope's end is reached. Among peers a scope
is opened before all of its inputs are known, and again whenever more of them are.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any

from stoker.graph.builder import groups, nested_needs
from stoker.graph.builder.autoscalers import is_autoscaled
from stoker.graph.builder.edges import wire
from stoker.graph.builder.ready_queue import ReadyQueue
from stoker.graph.evaluation.definitions import convergence_of, evaluate
from stoker.graph.evaluation.parameters import bind_root, changed_immutables
from stoker.graph.evaluation.results import (
    GroupResult,
    NestedResult,
    PlainResult,
    StackResult,
    Unavailable,
)
from stoker.graph.evaluation.stored_results import StoredResult
from stoker.graph.evaluation.type_resolution import find_target
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.desired import Desired
from stoker.graph.model.identity import Identity
from stoker.graph.model.nodes import (
    Node,
    OutputNode,
    ParameterNode,
    Reading,
    ResourceNode,
    Result,
    Scope,
    ScopeEnd,
)
from stoker.graph.model.restore import NO_RESTORE
from stoker.graph.model.stored import Stored, begun_of
from stoker.graph.relationships.ends import Ends
from stoker.graph.relationships.links import add_links
from stoker.hot import limits
from stoker.hot.diagnostics import Diagnostic
from stoker.hot.expressions import decide, value_of
from stoker.hot.scrubber import StackScrubber
from stoker.hot.template import ALWAYS, Definition, Template
from stoker.hot.values import UNKNOWN, Unknown, identical, marks, same
from stoker.instance import Instance
from stoker.plugin import Expansion, Failure, GroupType, Member
from stoker.plugin.catalog import Catalog
from stoker.plugin.schema import build
from stoker.plugin.stack import StackType


class Graph:
    """Methods that can find problems return them. A caller that goes on after an error settles
    the node as `Unavailable`."""

    def __init__(
        self,
        blueprint: Blueprint,
        catalog: Catalog,
        stored: Stored,
        scrubber: StackScrubber,
        *,
        sample: bool = False,
        follow: bool = False,
    ) -> None:
        """With `sample`, one member of a group stands for all those of its type.

        With `follow`, links keep step with a group, member by member. A plan has no need of that.
        """
        self.blueprint, self.catalog, self.stored = blueprint, catalog, stored
        self.scrubber, self.sample, self._follow = scrubber, sample, follow
        self.ends = Ends(stored, catalog)
        self.size, self.restore = 0, NO_RESTORE
        self.flow, self.reading = ReadyQueue(), Reading()
        self.awaiting_peers: dict[tuple[str, ...], Desired] = {}
        """What each resource lacked when it first had to wait for a peer."""
        self.delays: Callable[[ResourceNode], bool] = lambda node: False
        """Asked before a resource is evaluated. Whoever says yes must queue it again."""
        self.left_as_stored: Callable[[Scope, Desired, Expansion], Container[str]] = lambda *_: ()
        """Asked when a group is opened. The members that it names are frozen, and not evaluated."""

    def open_root(
        self, identity: Identity, *, need_values: bool = True
    ) -> tuple[Scope, list[Diagnostic]]:
        template, environment = self.blueprint.template, self.blueprint.environment
        scope = Scope(
            identity, template, self.blueprint.registry, self.blueprint.files, self.reading
        )
        scope.start.done = True
        given, defaults = environment.parameters, self.blueprint.defaults_for(template)
        values, problems = bind_root(
            template, given, defaults, self.scrubber, need_values=need_values
        )
        self._open_template(scope, values, values)
        return scope, [*self.blueprint.problems, *problems, *scope.take_problems(())]

    def next(self) -> ResourceNode | OutputNode | ScopeEnd | None:
        """A node to act on, evaluated. An output is done already."""
        while node := self.flow.take():
            if isinstance(node, ScopeEnd) and node is node.scope.end:
                return node
            if isinstance(node, OutputNode) and self._evaluate_output(node):
                return node
            if isinstance(node, ResourceNode) and self._evaluate_resource(node):
                return node
        return None

    def open(
        self,
        node: ResourceNode,
        want: Desired,
        identity: Identity,
        instance: Instance | None,
        *,
        requested: bool = True,
    ) -> list[Diagnostic]:
        """Expand a nested stack or a group into `node.inner`. Success sets `node.entered`."""
        outer, target, old = node.scope, want.target, node.inner
        if len(node.path) > limits.STACK_DEPTH:
            message = f"Recursion depth exceeds {limits.STACK_DEPTH}."
            hint = "does this template include itself?"
            return [
                Diagnostic(message, node.definition.type_place, hint, "error", "limit", node.path)
            ]
        is_group = isinstance(target.kind, GroupType)
        if old and old.identity == identity and _reusable(node.opened_with, want, is_group):
            scope = old
        else:
            self.shut(node)
            template = want.template or Template(outer.template.source)
            registry = outer.registry.inside(node.name, target.entry)
            scope = Scope(identity, template, registry, self.blueprint.files, self.reading, node)
            scope.convergence, scope.overrides = want.convergence, want.overrides
            scope.lifecycle, scope.start.done = want.lifecycle, not want.pending
        if isinstance(target.kind, GroupType):
            opened = self._open_group(scope, target.kind, want, instance, requested)
        else:
            opened = scope is old or self._open_nested(scope, want)
        if opened:
            node.inner, node.entered, node.opened_with = scope, want, want
            if not want.pending:
                self.flow.finish(scope.start)
        return scope.take_problems(node.path)

    def shut(self, node: ResourceNode) -> None:
        """Forget what is inside a nested stack or a group."""
        if scope := node.inner:
            for inner in scope.resources.values():
                self.shut(inner)
            scope.discarded, self.size = True, self.size - scope.size
        node.inner = node.entered = node.opened_with = None

    def settle(self, node: ResourceNode, result: Result | None) -> None:
        node.result = result
        self.flow.finish(node)

    def set_attributes(self, node: ResourceNode, attributes: Mapping[str, Any]) -> None:
        """Change what is read of a resource from now on. Nothing is decided again."""
        if isinstance(node.result, PlainResult):
            node.result = dataclasses.replace(node.result, attributes=attributes)

    def evaluate_outputs_again(self, scope: Scope) -> list[OutputNode]:
        """Returns those that were done, and now have their current values."""
        done = [each for each in scope.outputs.values() if each.done and each.live]
        return list(filter(self._evaluate_output, done))

    def is_outdated(self, node: ResourceNode) -> bool:
        """Whether it would now be given other values than it was."""
        known = node.desired
        if known is None or node.target is None:
            return False
        with node.scope.early():
            linked = self.ends.properties(node) if node.links else {}
            now = evaluate(node, node.target, self.blueprint, self.scrubber, linked)
        return not same(*([w.properties, w.parameters, w.metadata] for w in (known, now)))

    def freeze(self, node: ResourceNode, result: Result | None) -> None:
        """Leave a resource as it is. With no result, its group does not list it."""
        self.shut(node)
        node.frozen = True
        self.settle(node, result)

    def stored_result(self, node: ResourceNode) -> Result | None:
        """Point a node at its stored instance. Returns what is read of that, if it exists."""
        found = begun_of(self.stored.members(node.scope.identity.id).get(node.name, ()))
        node.instance_id = found.id if found else None
        exists = found and found.reference is not None
        return StoredResult(found, self.stored, self.catalog) if found and exists else None

    def linger(self, scope: Scope, leavers: Mapping[str, tuple[str, Result]]) -> None:
        """Keep listing members that a group no longer wants, each given with its type."""
        for name, (kind, result) in leavers.items():
            scope.resources[name] = _listed_only(scope, name, kind, result)
        order = [*self.stored.declared(scope.identity.id), *scope.resources]
        scope.resources = {name: scope.resources[name] for name in order if name in scope.resources}

    def close(self, end: ScopeEnd) -> None:
        """Let the readers of a nested stack or a group go on."""
        end.done, scope = True, end.scope
        if isinstance(scope.result, GroupResult):
            scope.result.founded = True
        if scope.facade_node and scope.result:
            self.settle(scope.facade_node, scope.result)

    def _evaluate_resource(self, node: ResourceNode) -> bool:
        """False if there is nothing new to do with it."""
        known = node.desired
        if node.target is None or (known and not known.pending):
            return node.entered is None or node.entered is not known
        if self.delays(node):
            return False
        reading, scope = self.reading, node.scope
        reading.deferred[:] = node.held_by
        if node.leaders:
            reading.deferred += [each for each in node.leaders if not each.done]
        reading.twofold, reading.following = 0, bool(node.leaders)
        sources = self.blueprint, self.scrubber, self.ends.properties(node) if node.links else {}
        want = evaluate(node, node.target, *sources)
        node.desired, node.blockers = want, tuple(reading.deferred)
        node.problems = scope.take_problems(node.path, node.certain)
        if reading.twofold or node.former_definition:
            earlier = dataclasses.replace(
                node, definition=node.former_definition or node.definition
            )
            reading.as_former = True
            want.former = evaluate(earlier, node.target, *sources)
            reading.as_former = False
            if any(problem.severity == "error" for problem in scope.take_problems(node.path)):
                want.former = None
        reading.following = False
        for each in filter(None, (want, want.former)) if self.restore is not NO_RESTORE else ():
            each.restoring = bool(self.restore.id)
            each.disk_source = self.restore.source_for(node.path, node.target.implementation)
        if not want.pending:
            self.flow.unpark(node)
            return True
        self.flow.park(node, again=_may_change(node))
        self.awaiting_peers.setdefault(node.path, want)
        return _opens_early(node, want)

    def _open_nested(self, scope: Scope, want: Desired) -> bool:
        if want.template is None:
            return False
        scope.facade_values = {
            "metadata": want.metadata,
            "deletion_policy": want.deletion_policy,
            "update_policy": want.update_policy,
            "adopt": want.adopt,
        }
        kind = want.target.kind
        scope.result = (
            StackResult(kind, scope) if isinstance(kind, StackType) else NestedResult(scope)
        )
        self._open_template(scope, want.parameters, (want.former or want).parameters)
        return True

    def _open_template(
        self, scope: Scope, values: Mapping[str, Any], former: Mapping[str, Any]
    ) -> None:
        template = scope.template
        for name, value in {**scope.identity.pseudo_parameters(template), **values}.items():
            node = ParameterNode(scope, done=value is not Unknown.PENDING, value=value)
            node.former = None if same(former.get(name, value), value) else former[name]
            scope.parameters[name] = node
        if type(scope.identity.id) is str:
            before = self.stored.parameters(scope.identity.id)
            for problem in changed_immutables(template, values, before):
                scope.report(problem)
        scope.check_conditions()
        written, place = template.convergence, template.convergence_place
        scope.convergence = convergence_of(scope, scope.convergence, written, place)
        for name, output in template.outputs.items():
            scope.outputs[name] = OutputNode(scope, output=output)
        self._populate(scope, self._enabled(scope, template.resources.values()))

    def _enabled(self, scope: Scope, definitions: Iterable[Definition]) -> list[ResourceNode]:
        nodes, key = [], scope.template.version.spell("condition")
        for written in definitions:
            scope.deferred.clear()
            always = written.condition is ALWAYS
            answer = always or decide(written.condition, written.place.at(key), scope)
            if answer is not False:
                node = ResourceNode(scope, definition=written, certain=answer is True)
                node.held_by = tuple(scope.deferred)
                nodes.append(node)
        return nodes

    def _open_group(
        self,
        scope: Scope,
        kind: GroupType,
        want: Desired,
        instance: Instance | None,
        requested: bool,
    ) -> bool:
        group = scope.facade_node
        assert group is not None
        policy = want.update_policy if type(want.update_policy) is dict else {}
        state = groups.group_state(
            instance,
            self.stored,
            self.catalog,
            room=(self.blueprint.most_resources - self.size + scope.size) // scope.copies,
            policy=kind.Policy and build(kind.Policy, {} if marks(policy).unknown else policy),
            requested=requested,
            ignored=want.convergence.ignore,
            autoscaled=is_autoscaled(group, instance, self.stored),
            has_peers=bool(group.early_readers),
            reference=scope.identity.id,
        )
        if requested and (saved := self.restore.group_data(group.path)) is not None:
            state = dataclasses.replace(state, data=saved, requested=False)
        try:
            expansion, certain = groups.expand(kind, want.properties, instance, state)
            if expansion is None or (want.pending and not certain and instance):
                return False
            left = self.left_as_stored(scope, want, expansion)
            frozen = {
                m.name: self._as_stored(scope, m) for m in expansion.members if m.name in left
            }
            nodes = groups.make_members(scope, kind, want, expansion, state, self.sample, frozen)
        except Failure as error:
            scope.report(Diagnostic(str(error), group.definition.properties_place.key()))
            return False
        scope.certain &= certain
        complete = certain and len(nodes) == len(expansion.members)
        founded = bool(instance and instance.group.founded)
        scope.result = GroupResult(kind, scope, expansion, founded, complete)
        self._populate(scope, nodes)
        return True

    def _as_stored(self, scope: Scope, member: Member) -> ResourceNode:
        """The frozen node of a member that a batch leaves alone. One from the last is reused."""
        node = scope.resources.get(member.name)
        if not (node and node.frozen and not node.target and node.definition.type == member.type):
            node = _listed_only(scope, member.name, member.type, None)
        node.result = self.stored_result(node)
        node.dependents.clear()
        return node

    def _populate(self, scope: Scope, nodes: Sequence[ResourceNode]) -> None:
        """A group that is opened again keeps the nodes of the members that are the same."""
        size = scope.copies * sum(node.copies for node in nodes)
        self.size, scope.size = self.size + size - scope.size, size
        if self.size > (most := self.blueprint.most_resources):
            message = f"the stack would hold over {most:,} resources"
            place = scope.facade_node.definition.place.key() if scope.facade_node else None
            scope.report(Diagnostic(message, place, kind="limit"))
            return
        old, scope.resources, fresh = scope.resources, {}, []
        for node in nodes:
            if node.frozen:
                scope.resources[node.name] = node
            elif node.name in old and _same_member(old[node.name], node):
                scope.resources[node.name] = kept = old.pop(node.name)
                kept.dependents.clear()
            else:
                scope.resources[node.name] = node
                node.target = find_target(node, self.blueprint, self.catalog)
                fresh.append(node)
        for node in old.values():
            self.shut(node)
        fresh += add_links(fresh, self.blueprint, self.catalog)
        looks_inside = not (self.sample or isinstance(scope.result, GroupResult))
        implied = nested_needs.find(scope, self.blueprint, self.catalog) if looks_inside else ()
        for node in wire(scope, fresh, implied, follow=self._follow):
            node.target, node.result = None, Unavailable()
        scope.end, scope.start.dependents = ScopeEnd(scope), []
        for part in (scope.start, *scope.resources.values(), *scope.outputs.values()):
            scope.end.wait_for(part)
        self.flow.add([*fresh, *scope.outputs.values(), scope.end])

    def _evaluate_output(self, node: OutputNode) -> bool:
        scope, output = node.scope, node.output
        scope.deferred.clear()
        place = output.place.at(scope.template.version.spell("condition"))
        enabled = output.condition is ALWAYS or decide(output.condition, place, scope)
        try:
            node.value = None if enabled is False else value_of(output.value, scope)
            marks(node.value)
        except limits.TooLarge as error:
            node.value = UNKNOWN
            scope.report(Diagnostic(str(error), output.place.key(), kind="limit"))
        node.problems = scope.take_problems(scope.path, type(enabled) is not Unknown)
        node.blockers = tuple(scope.deferred)
        if node.blockers:
            self.flow.park(node, again=_may_change(node))
            return False
        if type(enabled) is Unknown:
            node.value = UNKNOWN
        elif node.error:
            node.value = None
        self.flow.unpark(node)
        self.flow.finish(node)
        return True


def _listed_only(scope: Scope, name: str, kind: str, result: Result | None) -> ResourceNode:
    """A member's node that can be read, and is never handed out. It has no target."""
    assert scope.facade_node is not None
    place = scope.facade_node.definition.place
    written = Definition(name, kind, place, place, place)
    return ResourceNode(scope, done=True, definition=written, result=result, frozen=True)


def _opens_early(node: ResourceNode, want: Desired) -> bool:
    """Whether a nested stack or a group that lacks some values has new ones to go on with."""
    if not want.is_scope or want.link or not node.certain or marks(want.update_policy).unknown:
        return False
    if isinstance(want.target.kind, GroupType) and Unknown.PENDING in want.properties.values():
        return False
    if node.leaders and not want.convergence.propagate:
        return False
    if node.entered is None or want.pending < node.entered.pending:
        return True
    return bool(node.leaders) and not identical(want.properties, node.entered.properties)


def _may_change(node: Node) -> bool:
    """What its own scope was not given comes only with a new scope."""
    given = (n for n in node.blockers if isinstance(n, ParameterNode) or n is node.scope.start)
    return len(list(given)) < len(node.blockers)


def _reusable(old: Desired | None, new: Desired, is_group: bool) -> bool:
    def inputs(want: Desired) -> list[Any]:
        former = (want.former or want).parameters
        return [want.parameters, former, want.metadata, want.update_policy, want.deletion_policy]

    def settings(want: Desired) -> list[Any]:
        return [want.convergence, want.lifecycle, want.template]

    if old is None or settings(old) != settings(new):
        return False
    return is_group or (not old.pending and not new.pending and identical(inputs(old), inputs(new)))


def _same_member(old: ResourceNode, new: ResourceNode) -> bool:
    def inputs(node: ResourceNode) -> list[Any]:
        versions = (node.definition, node.former_definition or node.definition)
        return [
            [w.type, *(value_of(part, node.scope) for part in (w.properties, w.metadata, w.hooks))]
            for w in versions
        ]

    alone = not (old.needs or new.definition.depends_on or len(old.dependents) > 1)
    return alone and not old.frozen and identical(inputs(old), inputs(new))
