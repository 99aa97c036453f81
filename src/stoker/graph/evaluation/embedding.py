"""Properties that stand for a sibling's definition, as a group's launch configuration does."""

from __future__ import annotations

from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode
from stoker.hot.diagnostics import Diagnostic
from stoker.hot.expressions import first_argument, references
from stoker.hot.values import UNKNOWN, Unknown
from stoker.plugin import ResourceType


def embed(node: ResourceNode, kind: ResourceType, desired: Desired) -> None:
    """Put each such definition in place of the reference to it, so that a plan sees its values."""
    for name, expected in kind.embeds.items():
        value = desired.properties.get(name)
        if value in (None, "") or value is Unknown.PENDING:
            continue
        found = _read_siblings(node, expected)
        if len(found) == 1:
            theirs = found[0].desired
            known = theirs and {"properties": theirs.properties, "metadata": theirs.metadata}
            desired.properties[name] = known if theirs and not theirs.faulty else UNKNOWN
        elif found and type(value) is Unknown:  # a condition that is not known yet chooses
            desired.properties[name] = UNKNOWN
        else:
            message = f"{name} must refer to one {expected} of the same template"
            place = node.definition.properties_place.at(name)
            node.scope.report(Diagnostic(message, place, "use Ref or get_resource"))
            desired.properties[name], desired.faulty = UNKNOWN, True


def _read_siblings(node: ResourceNode, implementation: str) -> list[ResourceNode]:
    scope = node.scope
    with scope.early():
        calls = references(node.definition.properties, scope)
        names = [
            first_argument(call, scope) for call in calls if call.function.reads != "parameter"
        ]
    read = dict.fromkeys(scope.resources.get(name) for name in names if type(name) is str)
    return [n for n in read if n and n.target and n.target.implementation == implementation]
