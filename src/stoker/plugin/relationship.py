"""A relationship type: a resource that links two others."""

from __future__ import annotations

from typing import Any, ClassVar

from stoker.plugin.resource import Change, ResourceType

PREFIX = "Stoker::Relationship::"
ENDS = ("source", "target")


class RelationshipType(ResourceType):
    """Installed as `Stoker::Relationship::NAME`. Each link is one resource of it.

    Its properties are `source` and `target`, which are the ids of the ends, and the link's
    options. It is also given `source_name`, `source_address`, `target_name` and `target_address`
    if it declares them, and whatever else of its properties an end `lends`.
    """

    expendable = True
    sources: ClassVar[tuple[str, ...]] = ()
    """The roles that its source may have. With none, it may be anything."""
    targets: ClassVar[tuple[str, ...]] = ()
    inverse: ClassVar[str | None] = None
    """Its name when the target declares it."""
    feeds: ClassVar[str | None] = None
    """If set, no resource is made for a link. This property of the source is given the links
    instead, as a map with one entry for each of the target's ends."""

    def change(self, name: str, props: Any, old: Any) -> Change:
        return Change.REPLACING if name in ENDS else super().change(name, props, old)

    def replaces_unhealthy(self, props: Any) -> bool:
        """Pure. Whether its source counts as broken when a link that was `healthy` no longer is."""
        return False


def fed_property(kind: ResourceType | None) -> str | None:
    return kind.feeds if isinstance(kind, RelationshipType) else None
