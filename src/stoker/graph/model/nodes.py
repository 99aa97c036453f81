"""The nodes of the graph, and the scopes that hold them.

A node is ready when all that it waits for is done. A scope is one stack in the graph, root or
nested: its nodes, and the names that its functions see.
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from stoker.graph.model.desired import Desired
from stoker.graph.model.identity import Identity
from stoker.graph.model.target import Target
from stoker.hot.convergence import DEFAULT, Convergence
from stoker.hot.diagnostics import Diagnostic, Place, soften
from stoker.hot.expressions import value_of
from stoker.hot.functions.base import FunctionError
from stoker.hot.lifecycle import UNSET, Lifecycle
from stoker.hot.registry import Registry
from stoker.hot.relationships import Relationship
from stoker.hot.suggestions import did_you_mean
from stoker.hot.template import Definition, Output, Template
from stoker.hot.values import UNKNOWN, Unknown, kind_of, marks, unwrap
from stoker.instance import Trigger

_MOST_NESTED_CONDITIONS = 30


class Result(Protocol):
    """What others can read of a resource that is done. Raises FunctionError."""

    def reference(self) -> Any: ...

    def attribute(self, path: list[Any]) -> Any: ...


@dataclass(frozen=True, slots=True)
class Link:
    """A relationship, with its type and its ends found. An end that a function gives is None."""

    written: Relationship
    type: str
    resolved: Target
    """What the type turned out to be."""
    source: ResourceNode | None
    target: ResourceNode | None

    def at(self, end: str) -> ResourceNode | None:
        return self.source if end == "source" else self.target


@dataclass(eq=False, slots=True)
class Node:
    scope: Scope
    waiting: int = 0
    dependents: list[Node] = field(default_factory=list)
    done: bool = False
    blockers: Sequence[Node] = ()
    """What it found PENDING, when it was last evaluated."""

    @property
    def live(self) -> bool:
        return not self.scope.discarded

    def wait_for(self, other: Node) -> None:
        other.dependents.append(self)
        self.waiting += not other.done


@dataclass(eq=False, slots=True, kw_only=True)
class ParameterNode(Node):
    value: Any
    former: Any = None
    """Its value before a group was founded, if that is another."""


@dataclass(eq=False, slots=True, kw_only=True)
class ResourceNode(Node):
    definition: Definition
    target: Target | None = None
    """None if the type could not be found."""
    certain: bool = True
    """False where its condition is not known yet."""
    copies: int = 1
    """How many members of a group this one stands for, in a validation."""
    needs: list[ResourceNode] = field(default_factory=list)
    result: Result | None = None
    inner: Scope | None = None
    instance_id: str | None = None
    desired: Desired | None = None
    """Set when it is handed out, unless its type was not found."""
    problems: list[Diagnostic] = field(default_factory=list)
    entered: Desired | None = None
    """What `inner` was opened with, while that still holds."""
    opened_with: Desired | None = None
    early_readers: Sequence[Node] = ()
    """Those in a cycle with this nested stack, which read it before it is done."""
    held_by: Sequence[Node] = ()
    """What its condition or its definition waits for. A new node will take its place."""
    former_definition: Definition | None = None
    """A member's definition before its group was founded, if that is another."""
    frozen: bool = False
    """It is left as it is stored, for now."""
    unfounded: bool = False
    """It has kept its values from before a group was founded."""
    trigger: Trigger | None = None
    """Why it is being decided again."""
    links: Sequence[Link] = ()
    """The relationship that it is, or those that it is given."""
    leaders: Sequence[ResourceNode] = ()
    """The groups and nested stacks that it keeps step with, in place of waiting for them."""
    followers: Sequence[ResourceNode] = ()
    between_batches: bool = False
    """This group is between two batches, and its followers may read it."""

    @property
    def live(self) -> bool:
        return not self.scope.discarded and self.scope.resources.get(self.name) is self

    def lineage(self) -> Iterator[ResourceNode]:
        """It, and then each nested stack or group that holds it."""
        node: ResourceNode | None = self
        while node is not None:
            yield node
            node = node.scope.facade_node

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def path(self) -> tuple[str, ...]:
        return (*self.scope.path, self.definition.name)


@dataclass(eq=False, slots=True, kw_only=True)
class OutputNode(Node):
    output: Output
    value: Any = None
    problems: list[Diagnostic] = field(default_factory=list)

    @property
    def error(self) -> Diagnostic | None:
        return next((p for p in self.problems if p.severity == "error"), None)


@dataclass(eq=False, slots=True)
class ScopeEnd(Node):
    """Waits for all of a scope. A nested stack's readers wait for this, as they do in Heat."""


@dataclass
class Reading:
    """What one evaluation meets, in whichever scopes it reads. A graph has one."""

    deferred: list[Node] = field(default_factory=list)
    as_former: bool = False
    """Read each group as if it were not founded yet."""
    following: bool = False
    """The reader keeps step with the groups that it reads."""
    twofold: int = 0
    """How many reads `as_former` would have answered differently."""

    def defer(self, node: Node) -> Unknown:
        self.deferred.append(node)
        return Unknown.PENDING

    def either(self, now: Any, former: Any) -> Any:
        self.twofold += 1
        return former if self.as_former else now


class _Decided(NamedTuple):
    answer: Any
    problems: list[Diagnostic]
    deferred: list[Node]
    twofold: int


class Scope:
    def __init__(
        self,
        identity: Identity,
        template: Template,
        registry: Registry,
        files: Mapping[str, Any],
        reading: Reading,
        facade: ResourceNode | None = None,
    ) -> None:
        self.identity, self.template, self.registry = identity, template, registry
        self.files, self.reading, self.deferred = files, reading, reading.deferred
        self.convergence: Convergence = DEFAULT
        self.overrides: Mapping[str, Any] = {}
        """The environment's convergence settings for the stacks around it, which win inside."""
        self.lifecycle: Lifecycle = UNSET
        self.discarded = False
        self.withheld = False
        """A group's list of members may not be read yet."""
        self.size = 0
        self.facade_node = facade
        self.facade_values: Mapping[str, Any] = {}
        self.path: tuple[str, ...] = facade.path if facade else ()
        self.certain: bool = facade is None or (facade.certain and facade.scope.certain)
        self.copies: int = facade.copies * facade.scope.copies if facade else 1
        self.parameters: dict[str, ParameterNode] = {}
        self.resources: dict[str, ResourceNode] = {}
        self.outputs: dict[str, OutputNode] = {}
        self.start, self.end = Node(self), ScopeEnd(self)
        """The start is done while all of the facade's inputs are known and current."""
        self.result: Result | None = None
        """What the facade's readers will see, once the end is reached."""
        self._conditions: dict[tuple[str, bool], _Decided] = {}
        self._deciding: set[str] = set()
        self._found: list[Diagnostic] = []
        self._early = False

    def take_problems(self, within: tuple[str, ...], certain: bool = True) -> list[Diagnostic]:
        """What was reported since the last call."""
        if not self._found:
            return []
        holders = reversed(list(self.facade_node.lineage() if self.facade_node else ()))
        templates = ((n.name, n.target.template if n.target else None) for n in holders)
        through = tuple((name, found.source.name if found else "") for name, found in templates)
        found = [
            dataclasses.replace(d, within=d.within or within, through=through) for d in self._found
        ]
        self._found.clear()
        return found if certain and self.certain else list(map(soften, found))

    @contextlib.contextmanager
    def early(self) -> Iterator[None]:
        """Look at values too soon: what is not done is unknown, and nothing is reported."""
        before, self._early = len(self._found), True
        try:
            yield
        finally:
            self._early = False
            del self._found[before:]

    def report(self, diagnostic: Diagnostic) -> None:
        self._found.append(diagnostic)

    def tentatively(self, evaluate: Callable[[], Any]) -> None:
        before = len(self._found)
        evaluate()
        self._found[before:] = map(soften, self._found[before:])

    def parameter(self, name: str) -> Any:
        if node := self.parameters.get(name):
            if not node.done:
                return self.reading.defer(node)
            return (
                node.value if node.former is None else self.reading.either(node.value, node.former)
            )
        hint = did_you_mean(name, self.template.parameters) or "declare it under parameters"
        if name in self.template.resources:
            hint = "that is a resource: use get_resource"
        raise FunctionError(
            f"The Parameter ({name}) was not provided.", hint=hint, kind="parameter"
        )

    def condition(self, name: str) -> Any:
        conditions = self.template.conditions
        if name not in conditions:
            hint = did_you_mean(name, conditions) or "declare it under conditions"
            if name in self.parameters:
                hint = f"that is a parameter: write {{get_param: {name}}}"
            raise FunctionError(f'Invalid condition "{name}"', hint=hint, kind="condition")
        if name in self._deciding:
            raise FunctionError(f'Circular definition for condition "{name}"', kind="condition")
        reading = self.reading
        key = name, reading.as_former
        if known := self._conditions.get(key):
            self._found += known.problems  # the first use may have been a muted one
            reading.deferred += known.deferred
            reading.twofold += known.twofold
            return known.answer
        if len(self._deciding) > _MOST_NESTED_CONDITIONS:
            raise FunctionError("conditions refer to each other too deeply", kind="limit")
        found, deferred, twofold = len(self._found), len(self.deferred), reading.twofold
        self._deciding.add(name)
        answer = self._decide(name)
        self._deciding.remove(name)
        self._conditions[key] = _Decided(
            answer,
            self._found[found:][:10],
            self.deferred[deferred:][:1],
            min(1, reading.twofold - twofold),
        )
        return answer

    def check_conditions(self) -> None:
        """Heat looks at the form of every condition, and at the value of those that are used."""
        before = len(self._found)
        for name in self.template.conditions:
            self.condition(name)
        self._found[before:] = [
            d if d.kind == "invalid" else soften(d) for d in self._found[before:]
        ]

    def _decide(self, name: str) -> Any:
        value = unwrap(value_of(self.template.conditions[name], self))
        if type(value) is bool or type(value) is Unknown:
            return value
        place = Place(self.template.source).at(self.template.version.spell("conditions"), name)
        message = f'The definition of condition "{name}" is invalid: it is {kind_of(value)}'
        self.report(Diagnostic(message, place, "use a boolean, or equals", kind="condition"))
        return UNKNOWN

    def has_resource(self, name: str) -> bool:
        return name in self.resources

    def reference(self, resource: str) -> Any:
        result = self._result_of(resource)
        return result.reference() if result else UNKNOWN

    def attribute(self, resource: str, path: list[Any]) -> Any:
        result = self._result_of(resource)
        return result.attribute(path) if result else UNKNOWN

    def check_attribute(self, resource: str, name: str) -> None:
        node = self.resources[resource]
        if node.result and node.inner is None:  # a read of a nested stack may have to wait
            node.result.attribute([name])

    def result_so_far(self, node: ResourceNode) -> Result | None:
        """Of a resource that is not done. A nested stack gives the outputs that it has."""
        if node.entered and node.inner:
            return node.inner.result
        self.reading.defer(node)
        return None

    def _result_of(self, name: str) -> Result | None:
        if node := self.resources.get(name):
            if not node.done and node.followers and self.reading.following:
                if node.between_batches and node.inner:
                    return node.inner.result
                self.reading.defer(node)
                return None
            if not node.done and node.early_readers:
                return self.result_so_far(node)
            if not node.done and not self._early:
                message = f'the name "{name}" was computed too late to wait for that resource'
                raise FunctionError(message, hint="add it to depends_on", kind="reference")
            return node.result
        raise FunctionError(
            f'The specified reference "{name}" is incorrect.',
            hint=self.missing_resource_hint(name),
            at=(0,),
            kind="reference",
        )

    def missing_resource_hint(self, name: str) -> str:
        if name in self.template.resources:
            return "its condition is false here: guard this with the same condition"
        if name in self.template.parameters:
            return "that is a parameter: use get_param"
        return did_you_mean(name, self.template.resources) or "declare it under resources"

    def file(self, name: str, place: Place) -> str:
        found = place.source.resolve(name, self.files)
        if found is None:
            raise FunctionError(
                f'No content found in the "files" section for get_file path: {name}',
                hint="the path starts at this template's folder",
                kind="file",
            )
        content = self.files[found]
        return content if isinstance(content, str) else json.dumps(content)

    def facade(self, key: str) -> Any:
        if self.facade_node is None:
            raise FunctionError("only a nested template has a facade")
        if not self.start.done and marks(self.facade_values[key]).unknown:
            return self.reading.defer(self.start)
        return self.facade_values[key]

    def mappings(self) -> Any:
        return self.template.mappings
