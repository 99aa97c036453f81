"""The nodes of the graph. A node is ready when all that it waits for is done."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from stoker.hot.diagnostics import Diagnostic
from stoker.hot.registry import Entry
from stoker.hot.relationships import Relationship
from stoker.hot.template import Definition, Output, Template
from stoker.plugin import GroupType, ResourceType
from stoker.plugin.stack import StackType

if TYPE_CHECKING:
    from stoker.graph.scope import Scope
    from stoker.graph.wanted import Wanted


class Result(Protocol):
    """What others can read of a resource that is done. Raises FunctionError."""

    def reference(self) -> Any: ...

    def attribute(self, path: list[Any]) -> Any: ...


@dataclass(frozen=True, slots=True)
class Target:
    """What a resource's type turned out to be: installed code, or a template."""

    implementation: str
    kind: ResourceType | None = None
    template: Template | None = None
    entry: Entry | None = None
    wrapped: Target | None = None
    """That of the resource which its template wraps."""

    @property
    def core(self) -> Target:
        return self.wrapped.core if self.wrapped else self

    @property
    def is_scope(self) -> bool:
        return self.kind is None or isinstance(self.kind, GroupType | StackType)

    @property
    def role(self) -> str | None:
        return kind.role if (kind := self.core.kind) else None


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
    wanted: Wanted | None = None
    """Set when it is handed out, unless its type was not found."""
    problems: list[Diagnostic] = field(default_factory=list)
    entered: Wanted | None = None
    """What `inner` was opened with, while that still holds."""
    opened_with: Wanted | None = None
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
    cause: str = ""
    """Why it is being looked at again."""
    links: Sequence[Link] = ()
    """The relationship that it is, or those that it is given."""
    leaders: Sequence[ResourceNode] = ()
    """The groups and nested stacks that it keeps step with, in place of waiting for them."""
    followers: Sequence[ResourceNode] = ()
    resting: bool = False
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
