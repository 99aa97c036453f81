"""How an update changes a stack's outputs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from stoker.graph.model.nodes import Scope
from stoker.graph.planner.steps import surely_differs
from stoker.hot.values import same


class ChangedOutput(NamedTuple):
    name: str
    action: Literal["create", "update", "delete"]
    before: Any = None
    after: Any = None
    certain: bool = True


def changed_outputs(stored: Mapping[str, Any], root: Scope) -> list[ChangedOutput]:
    found = []
    for name, node in root.outputs.items():
        if name not in stored:
            found.append(ChangedOutput(name, "create", after=node.value))
        elif not same(stored[name], node.value):
            certain = surely_differs(node.value)
            found.append(ChangedOutput(name, "update", stored[name], node.value, certain))
    gone = (name for name in stored if name not in root.outputs)
    return found + [ChangedOutput(name, "delete", stored[name]) for name in gone]
