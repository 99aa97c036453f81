"""The nodes of the graph. A node is ready when all that it waits for is done."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from stoker.hot.diagnostics import Diagnostic
from stoker.hot.registry import Entry
from stoker.hot.template import Definition, Output, Template
from stoker.plugin import ResourceType

if TYPE_CHECKING:
    from stoker.graph.scope import Scope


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


@dataclass(eq=False, slots=True)
class Node:
    scope: Scope
    waiting: int = 0
    dependents: list[Node] = field(default_factory=list)
    done: bool = False

    def wait_for(self, other: Node) -> None:
        other.dependents.append(self)
        self.waiting += not other.done


@dataclass(eq=False, slots=True, kw_only=True)
class ParameterNode(Node):
    value: Any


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
