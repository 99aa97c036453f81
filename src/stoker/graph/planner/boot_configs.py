"""A server's warnings about user data that it gets by the id of a software config.

That id is not known before the config is made, so the server's own check never sees the text.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from stoker.graph.builder.edges import Written, read_by
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode
from stoker.hot.diagnostics import Diagnostic
from stoker.hot.expressions import value_of
from stoker.hot.values import Unknown, map_leaves, marks, reveal
from stoker.plugin import ResourceType
from stoker.plugin.schema import NotKnownYet, build

_USER_DATA, _TEXT, _PARTS = "user_data", "config", "parts"
_STAND_INS = (None, "x")
"""For values that are not known yet. A warning must hold for each."""


def warnings(server: ResourceNode, desired: Desired) -> Iterator[Diagnostic]:
    kind = desired.target.kind
    if kind is None or kind.role != "server" or desired.external_id is not None:
        return
    if not marks(desired.properties.get(_USER_DATA)).unknown:
        return
    for config in _configs(server, _USER_DATA):
        first, second = (_said(kind, desired, _text(config, each)) for each in _STAND_INS)
        place = config.definition.properties_place.key()
        for message in (each for each in first if each in second):
            yield Diagnostic(message, place, severity="warning", within=config.path)


def _configs(reader: ResourceNode, prop: str) -> Iterator[ResourceNode]:
    """The configs that a property reads, and those that are parts of them."""
    with reader.scope.early():
        written = Written(reader).spellings(prop)
        read = read_by(written, reader.scope)
        is_text = any(type(value_of(each, reader.scope)) is str for each in written)
    for node in () if is_text else read:
        kind = node.target.kind if isinstance(node, ResourceNode) and node.target else None
        if isinstance(node, ResourceNode) and kind and _TEXT in kind.attributes:
            yield node
            yield from _configs(node, _PARTS)


def _text(config: ResourceNode, stand_in: Any) -> Any:
    desired = config.desired
    if desired is None or desired.faulty or (kind := desired.target.kind) is None:
        return None
    given = reveal(desired.properties)
    if any(type(value) is Unknown for value in given.values()):
        return None
    given = map_leaves(given, lambda leaf: stand_in if type(leaf) is Unknown else leaf)
    return kind.predict(build(kind.Properties, given)).get(_TEXT)


def _said(kind: ResourceType, desired: Desired, text: Any) -> list[str]:
    found: list[str] = []
    given = desired.properties | {_USER_DATA: text}
    with contextlib.suppress(NotKnownYet):
        for problem in kind.check(build(kind.Properties, given)) if type(text) is str else ():
            found += [problem.message] * (problem.warning and problem.property == _USER_DATA)
    return found
