"""Which stored resources go to other places before a template is walked. Nothing is changed here.

The places are those of a *layout*: a plan of the new template against the state as it is. A move
may uncover others, such as those within what has moved, so the caller asks again with a new one.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from stoker.graph.evaluation.results import GroupResult
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.nodes import ResourceNode, Scope
from stoker.graph.model.stored import Stored, current_of, never_lived
from stoker.graph.model.wrappers import core_of
from stoker.graph.planner.choice import choose
from stoker.graph.planner.forecast import is_scalable
from stoker.graph.planner.planned import Plan, Planned
from stoker.graph.planner.safeguards import MOVED
from stoker.graph.planner.steps import Action, Occasion
from stoker.hot.diagnostics import Diagnostic
from stoker.hot.moved import SECTION, Moved
from stoker.hot.suggestions import did_you_mean
from stoker.hot.values import marks, reveal, same
from stoker.instance import Instance
from stoker.plugin import GroupType
from stoker.plugin.catalog import LINKS, Catalog, PluginError
from stoker.plugin.stack import REGION
from stoker.status import INIT

_MOST_HOPS = 1000


class Move(NamedTuple):
    instance: Instance
    """The resource's current instance. Its others go with it."""
    node: ResourceNode
    any_member: tuple[int, ...] = ()
    """The places in both paths that name a group's member, whose fellows have the same entry."""


class _Refusal(Exception):
    """Its arguments are the reason and the hint."""


class _Unplaced(enum.Enum):
    ABSENT = enum.auto()
    SWITCHED_OFF = enum.auto()
    """It is written, and its condition is false."""
    UNKNOWN = enum.auto()
    """It would be in a nested stack or a group that cannot be opened yet."""


def may_apply(blueprint: Blueprint, instances: Sequence[Instance]) -> bool:
    """False if no entry's `from` can exist. That spares the layout for entries that have stayed."""
    if not blueprint.mentions(SECTION):
        return False
    files = (name for name, content in blueprint.files.items() if SECTION in str(content))
    templates = [blueprint.template, *(blueprint.nested(name)[0] for name in files)]
    sources = {entry.source.rpartition(".")[2] for each in templates for entry in each.moved}
    inline = "OS::Heat::Stack" in {each.implementation for each in instances}
    return inline or any(each.name.rpartition(".")[2] in sources for each in instances)


class Layout:
    def __init__(self, plan: Plan, stored: Stored, catalog: Catalog) -> None:
        self.plan, self._stored, self._catalog = plan, stored, catalog
        self.problems: list[Diagnostic] = []

    def written_moves(self) -> list[Move]:
        """Those that the templates' entries ask for. What is refused is added to `problems`."""
        found: dict[Instance, tuple[Move, Moved]] = {}
        for scope in _scopes(self.plan.root):
            for entry in scope.template.moved if type(scope.identity.id) is str else ():
                try:
                    if move := self._asked_by(scope, entry):
                        found.setdefault(move.instance, (move, entry))
                except _Refusal as refusal:
                    self._refuse(entry, *refusal.args)
        placed = {move.node: move.instance for move, _ in reversed(found.values())}
        moves = []
        for move, entry in found.values():
            if why := self._obstacle(move, placed):
                hint = "choose another name, or remove this entry if it is from an earlier change"
                self._refuse(entry, why, hint)
            else:
                moves.append(move)
        return moves

    def has(self, path: Sequence[str]) -> bool:
        return _declared(self.plan.root, path) is not _Unplaced.ABSENT

    def move_to(self, instance: Instance, path: Sequence[str]) -> Move | None:
        """A move that no entry asks for, if the template has such a place and it fits there."""
        node = _follow(self.plan.root, ".".join(path))
        if not (isinstance(node, ResourceNode) and self._fits(instance, node)):
            return None
        holders = list(node.lineage())[1:]
        return None if any(map(self._holds_otherwise, holders)) else Move(instance, node)

    def is_free(self, node: ResourceNode) -> bool:
        return all(map(never_lived, self._occupants(node)))

    def following_moves(self) -> list[Move]:
        """Links and the like are named after their ends, and so follow those that have moved."""
        leaving: dict[object, list[Instance]] = {}
        for each in self.plan.resources:
            old = each.instance
            if each.action in (Action.DELETE, Action.RETAIN) and old and old.current:
                leaving.setdefault(self._key_of(old), []).append(old)
        moves: dict[ResourceNode, Move] = {}
        for new in (each for each in self.plan.resources if each.action is Action.CREATE):
            rivals = leaving.get(key, []) if (key := _key_for(new)) else []
            old = next((each for each in rivals if _is_same(each, new)), None)
            if old and new.node:
                rivals.remove(old)
                move = self._with_its_group(Move(old, new.node))
                if all(move.instance is not other.instance for other in moves.values()):
                    moves.setdefault(move.node, move)
        return list(moves.values())

    def _asked_by(self, scope: Scope, entry: Moved) -> Move | None:
        held = self._stored_at(scope.identity.id, entry.source)
        if not held:
            return None
        instance = held[-1]
        if group := next((each for each in held[:-1] if self._numbers_its_own(each)), None):
            raise _Refusal(*_not_alone(group.name))
        if _declared(scope, [each.name for each in held]) is not _Unplaced.ABSENT:
            return None
        node = _follow(scope, entry.target)
        if not isinstance(node, ResourceNode):
            if node is _Unplaced.SWITCHED_OFF or never_lived(instance):
                return None
            if node is _Unplaced.UNKNOWN:
                why = "what holds that place depends on values that are not known yet"
                raise _Refusal(why, "give those in an update of their own first")
            hint = did_you_mean(entry.target, _paths(scope)) or "declare it, or remove this entry"
            raise _Refusal("the template has no such resource", hint)
        holders = list(node.lineage())[1 : len(node.path) - len(scope.path)]
        for holder in holders:
            kind = holder.target.kind if holder.target else None
            if isinstance(kind, GroupType) and not kind.members_move:
                raise _Refusal(*_not_alone(holder.name))
        leaves = {each.inner_id for each in held[:-1] if REGION in each.data}
        enters = {
            n.inner.identity.id for n in holders if n.inner and n.desired and n.desired.region
        }
        if leaves != enters:
            why = "it would enter or leave a nested stack that names its region"
            raise _Refusal(why, "remove this entry, and it is deleted and made afresh")
        if not self._fits(instance, node):
            now = node.target.core.implementation if node.target else node.definition.type
            was = core_of(self._stored, instance).implementation
            why = f"it is of the type {was}, and that is of the type {now}"
            if never_lived(instance):
                return None
            raise _Refusal(why, "remove this entry, and it is deleted and made afresh")
        around = list(scope.facade_node.lineage()) if scope.facade_node else []
        return Move(instance, node, tuple(len(n.path) - 1 for n in around if is_scalable(n.scope)))

    def _obstacle(self, move: Move, placed: Mapping[ResourceNode, Instance]) -> str:
        if placed[move.node] is not move.instance:
            return f"{placed[move.node].name} moves there too"
        if not self.is_free(move.node):
            return "that name is in use by a resource that exists"
        for holder in list(move.node.lineage())[1:]:
            if self._holds_otherwise(holder):
                return f"the name {holder.name} is in use by a resource of another type"
        return ""

    def _refuse(self, entry: Moved, why: str, hint: str) -> None:
        message = f"{entry.source} cannot move to {entry.target}: {why}"
        self.problems.append(Diagnostic(message, entry.place, hint, kind=MOVED))

    def _stored_at(self, stack_id: str, path: str) -> list[Instance]:
        """The resource at a path, after each that holds it. A name may itself have dots."""
        members = self._stored.members(stack_id)
        for name, rest in _splits(path):
            found = current_of(members.get(name, ()))
            if found and found.action != INIT and rest is None:
                return [found]
            if found and rest and (inner := self._stored_at(found.inner_id or "", rest)):
                return [found, *inner]
        return []

    def _occupants(self, node: ResourceNode) -> Sequence[Instance]:
        stack_id = node.scope.identity.id
        return self._stored.members(stack_id).get(node.name, ()) if type(stack_id) is str else ()

    def _holds_otherwise(self, holder: ResourceNode) -> bool:
        """Whether the name of a nested stack or a group is that of something it will replace."""
        replaced = holder.inner is not None and type(holder.inner.identity.id) is not str
        return replaced and any(each.action != INIT for each in self._occupants(holder))

    def _fits(self, instance: Instance, node: ResourceNode) -> bool:
        core, target = core_of(self._stored, instance), node.target
        return bool(target and target.core.is_type(core.implementation))

    def _numbers_its_own(self, facade: Instance) -> bool:
        try:
            kind = self._catalog.get(facade.implementation)
        except PluginError:
            return False
        return isinstance(kind, GroupType) and not kind.members_move

    def _key_of(self, old: Instance) -> object:
        ends = tuple(map(str, reveal(list(old.spec.link))))
        return (old.type, ends) if old.spec.link and old.spec.link[0] else (old.type, old.stack_id)

    def _with_its_group(self, move: Move) -> Move:
        """A link that would go from one group of links to a new one takes the whole group."""
        new = move.node.scope.facade_node
        if new and new.target and new.target.implementation == LINKS and not self._occupants(new):
            for each in self.plan.resources:
                old = each.instance
                holds = old and old.inner_id == move.instance.stack_id
                if old and holds and old.implementation == LINKS and each.node is None:
                    return Move(old, new)
        return move


def _key_for(new: Planned) -> object:
    """A link is known by its ends. Otherwise only a group that names its members by what they
    serve, such as a deployment group, has any that follow."""
    if new.node is None or new.desired is None or marks(list(new.desired.link)).unknown:
        return None
    if new.desired.link and new.desired.link[0]:
        return new.type, tuple(map(str, reveal(list(new.desired.link))))
    scope = new.node.scope
    follows = isinstance(scope.result, GroupResult) and not is_scalable(scope)
    return (new.type, scope.identity.id) if follows else None


def _is_same(old: Instance, new: Planned) -> bool:
    assert new.desired is not None
    if new.desired.link:
        return same(list(old.spec.link), list(new.desired.link))
    return not new.is_scope and choose(new.desired, [old], Occasion())[1].action is Action.KEEP


def _not_alone(group: str) -> tuple[str, str]:
    return f"the members of {group} do not move alone", "move the group as a whole"


def _scopes(scope: Scope) -> Iterator[Scope]:
    yield scope
    for node in scope.resources.values():
        yield from _scopes(node.inner) if node.inner else ()


def _paths(scope: Scope) -> list[str]:
    nodes = (node for each in _scopes(scope) for node in each.resources.values())
    return [".".join(node.path[len(scope.path) :]) for node in nodes]


def _splits(path: str) -> Iterator[tuple[str, str | None]]:
    """Each way to read a path as a name and the rest, the longest name first."""
    yield path, None
    for at in reversed([at for at, letter in enumerate(path) if letter == "."]):
        yield path[:at], path[at + 1 :]


def _declared(scope: Scope, names: Sequence[str]) -> ResourceNode | _Unplaced:
    """What is in a nested stack whose own condition is false is absent."""
    name, *rest = names
    node = scope.resources.get(name)
    if node is None:
        written = not rest and name in scope.template.resources
        return _Unplaced.SWITCHED_OFF if written else _Unplaced.ABSENT
    if not rest:
        return node
    return _declared(node.inner, rest) if node.inner else _inside_unopened(node)


def _inside_unopened(node: ResourceNode) -> _Unplaced:
    return _Unplaced.ABSENT if node.target and not node.target.is_scope else _Unplaced.UNKNOWN


def _follow(scope: Scope, path: str) -> ResourceNode | _Unplaced:
    """The resource at a path, or where later entries take that, as when it is renamed twice."""
    for _ in range(_MOST_HOPS):
        for name, rest in _splits(path):
            found = _declared(scope, [name])
            if isinstance(found, ResourceNode) and rest is not None:
                found = _follow(found.inner, rest) if found.inner else _inside_unopened(found)
            if found is not _Unplaced.ABSENT:
                return found
        entries = sorted(scope.template.moved, key=lambda entry: -len(entry.source))
        if not (path := next(filter(None, (entry.carries(path) for entry in entries)), "")):
            break
    return _Unplaced.ABSENT
