"""What the name of a resource's type resolves to."""

from __future__ import annotations

from dataclasses import dataclass

from stoker.hot.registry import Entry
from stoker.hot.template import Template
from stoker.plugin import GroupType, ResourceType
from stoker.plugin.stack import StackType

_SCOPES = (GroupType, StackType)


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

    def is_type(self, implementation: str) -> bool:
        """Whether it is the type that a stored instance has, perhaps by another name."""
        names = self.kind.aliases if self.kind else ()
        both = self.implementation in names and implementation in names
        return both or implementation == self.implementation

    @property
    def is_scope(self) -> bool:
        return self.kind is None or isinstance(self.kind, _SCOPES)

    @property
    def role(self) -> str | None:
        return kind.role if (kind := self.core.kind) else None
