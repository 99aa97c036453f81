"""Keeping a group of links in step with one member at a time, without evaluating all of it.

While a rollout goes from batch to batch, such a group rests, and only the links of the members that
change get new nodes. Whatever else happens wakes it, and it is then evaluated whole as usual.
"""

from __future__ import annotations

from stoker.graph.builder.groups import definition_of
from stoker.graph.builder.walk import Graph
from stoker.graph.model.nodes import ResourceNode
from stoker.plugin import Member
from stoker.plugin.catalog import LINKS


def can_rest(links: ResourceNode, group: ResourceNode) -> bool:
    """Whether it is an open group of links that waits for nothing but this group, its source."""
    if not (links.target and links.target.implementation == LINKS and links.entered):
        return False
    only_its_source = list(links.leaders) == [group] and links.links[0].source is group
    return only_its_source and not (links.done or links.waiting or links.followers)


def follow(graph: Graph, links: ResourceNode, member: ResourceNode) -> None:
    """Have the links of a member that is done decided again."""
    scope, desired, reading = links.inner, links.entered, graph.reading
    reading.following = True
    entries = graph.ends.of_member(links, member)
    reading.following = False
    sound = not links.scope.take_problems(links.path)
    if not (sound and scope and desired and entries and entries.keys() <= scope.resources.keys()):
        graph.flow.undo(links)
        return
    for name, properties in entries.items():
        old = scope.resources[name]
        graph.shut(old)
        written = definition_of(Member(name, old.definition.type, properties), links, desired)
        # The scope's end does not wait for it: that is made anew when the group is next opened.
        scope.resources[name] = new = ResourceNode(scope, definition=written, target=old.target)
        graph.flow.add([new])
