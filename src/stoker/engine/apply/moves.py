"""Moving stored resources to where a template now has them, before that template is walked.

A move changes only records, and all of an operation's are committed together. An instance keeps
its id, and so its token, its signal URLs and its leases. A plan makes them in a copy of the state.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from stoker.engine.apply import instances
from stoker.engine.apply.work import Work
from stoker.engine.apply.wrapping import add_facade, move_all
from stoker.engine.state import readers
from stoker.engine.state.move_log import ANY_MEMBER, MoveLog, Path, Round, earlier_paths
from stoker.engine.state.readers import Wish
from stoker.engine.state.stack import State
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.desired import Desired
from stoker.graph.model.identity import Identity
from stoker.graph.model.nodes import ResourceNode
from stoker.graph.model.stored import never_lived
from stoker.graph.planner.moves import Layout, Move, may_apply
from stoker.graph.planner.plan import Advice, plan
from stoker.graph.planner.planned import Plan
from stoker.graph.planner.steps import Action, Step
from stoker.hot.diagnostics import Diagnostic, reports
from stoker.hot.values import reveal
from stoker.instance import Instance
from stoker.plugin.builtin.stack_outputs import NAME, OUTPUTS
from stoker.plugin.catalog import Catalog
from stoker.status import COMPLETE, INIT, RESTORE, ROLLBACK, UPDATE
from stoker.store.database import Database

_MOST_ROUNDS = 50
_SET_ASIDE = "set-aside"


@dataclass
class Moves:
    state: State
    catalog: Catalog
    blueprint: Blueprint
    undone: Sequence[Round]
    """The earlier moves that may have to be undone."""
    goes_back: bool
    """All of those are undone. Otherwise only one whose resource would be deleted is."""
    resizes: bool
    database: Database
    record: Callable[[list[list[Path]]], None] = lambda moves: None
    """It is given each round of moves that were asked for, each as its two paths."""
    origins: dict[Instance, Path] = field(default_factory=dict)
    problems: list[Diagnostic] = field(default_factory=list)

    def make(self) -> None:
        """If there are `problems` afterwards, the update must not go on."""
        stored = list(self.state.instances.values())
        former = self._former_paths(stored)
        # An end that another stack has taken is named otherwise from now on, and so is its link.
        split = self.state.has_links and any(each.spec.passed_to for each in stored)
        if not (former or split or may_apply(self.blueprint, stored)):
            return
        for _ in range(_MOST_ROUNDS):
            layout = self._layout()
            asked = self._back(layout, former) if self.goes_back else []
            asked = asked or layout.written_moves()
            if layout.problems and not self.goes_back:
                self.problems = layout.problems
                return
            if asked := asked or self._back(layout, former):
                self.record(self._carry_out(asked))
            elif following := (split or self.origins) and layout.following_moves():
                self._carry_out(following)
            else:
                return

    def show_in(self, found: Plan) -> None:
        """Add the moves to a plan of the state that they have left."""
        found.reports += reports(self.problems, found.scrubber.scrub)
        for at, each in enumerate(found.resources):
            origin = self.origins.get(each.instance) if each.instance else None
            if origin and origin != each.path:
                action = Action.MOVE if each.action is Action.KEEP else each.action
                reason = "; ".join(filter(None, [f"moved from {'.'.join(origin)}", each.reason]))
                found.resources[at] = replace(each, action=action, reason=reason, origin=origin)

    def _layout(self) -> Layout:
        root = self.state.root
        identity = Identity(root.id, root.name, root.project_id)
        given = self.blueprint, self.catalog, identity, self.state
        return Layout(
            plan(*given, resize=self.resizes, advise=self._read), self.state, self.catalog
        )

    def _read(self, node: ResourceNode, desired: Desired, step: Step, _: object) -> Advice:
        """The layout needs other stacks' outputs, which may be the ends of links."""
        source, root = reveal(desired.properties.get("stack")), self.state.root
        if desired.target.implementation != NAME or type(source) is not str:
            return Advice(step)
        with self.database.reading() as tx:
            outputs = readers.look(tx, Wish(root.project, root.id, source, (), {}))[1].outputs
        return Advice(step, None if outputs is None else {OUTPUTS: outputs})

    def _former_paths(self, stored: Sequence[Instance]) -> dict[Instance, list[Path]]:
        """Of each resource that has moved by itself, and not only with what holds it."""
        found = {}
        for instance in (i for i in stored if self.undone and i.current and i.action != INIT):
            path = self._path(instance)
            own, around = (list(earlier_paths(each, self.undone)) for each in (path, path[:-1]))
            pairs = list(itertools.zip_longest(own, around))[-1 if self.goes_back else 0 :]
            if paths := [p for p, holder in pairs if p and (p[:-1], p[-1]) != (holder, path[-1])]:
                found[instance] = paths
        return found

    def _back(self, layout: Layout, former: dict[Instance, list[Path]]) -> list[Move]:
        moves: dict[ResourceNode, Move] = {}
        for instance, paths in list(former.items()):
            if not self.goes_back and layout.has(self._path(instance)):
                continue
            move = next(filter(None, (layout.move_to(instance, each) for each in paths)), None)
            if move and move.node not in moves and (self.goes_back or layout.is_free(move.node)):
                del former[instance]
                if move.node.path != self._path(instance):
                    moves[move.node] = move
        return list(moves.values())

    def _carry_out(self, moves: Sequence[Move]) -> list[list[Path]]:
        """Outer places are filled first, so that what goes within one finds it there."""
        state, before = self.state, {i: self._path(i) for i in self.state.instances.values()}
        holders = {each.instance: list(state.lineage(each.instance))[1:] for each in moves}
        moved, parked_as = list(moves), {}
        for move in moves:  # all leave before any arrives, since one may take another's place
            parked_as[move] = self._set_aside(move.instance)
        for move in sorted(moves, key=lambda move: len(move.node.path)):
            stack_id, name = self._stack_for(move.node), move.node.name
            occupant = state.current(stack_id, name)
            if occupant and not never_lived(occupant):
                self._set_aside(occupant)
                moved.append(Move(occupant, move.node))
            move_all(state, move.instance.stack_id, parked_as[move], stack_id, name)
        for instance, left in holders.items():
            instances.keep_edges(state, instance, left)
        for move in moved:
            self.origins.setdefault(move.instance, before[move.instance])
        return [
            [
                _with_wildcards(path, move)
                for path in (before[move.instance], self._path(move.instance))
            ]
            for move in moved
        ]

    def _set_aside(self, instance: Instance) -> str:
        """Give a resource a name that no template has, so that it is leaving unless it moves on."""
        taken = self.state.members(instance.stack_id)
        for each in taken[instance.name]:
            instances.keep_first_name(self.state, each)
        names = (f"{instance.name}-{_SET_ASIDE}-{number}" for number in itertools.count(1))
        name = next(name for name in names if name not in taken)
        move_all(self.state, instance.stack_id, instance.name, instance.stack_id, name)
        return name

    def _stack_for(self, node: ResourceNode) -> str:
        """The stack that holds this place. It is made if need be, with no action."""
        stack = self.state.root
        for holder in list(node.lineage())[:0:-1]:
            facade = self.state.current(stack.id, holder.name)
            if facade is None or facade.inner_id is None:
                assert holder.target is not None
                written, implementation = holder.definition.type, holder.target.implementation
                facade = add_facade(self.state, stack, holder.name, written, implementation)
            stack = self.state.stacks[facade.inner_id or ""]
        return stack.id

    def _path(self, instance: Instance) -> Path:
        return tuple(self.state.path_of(instance))


def _with_wildcards(path: Path, move: Move) -> Path:
    return tuple(ANY_MEMBER if at in move.any_member else name for at, name in enumerate(path))


def begin(work: Work, blueprint: Blueprint, good_revision_id: str | None) -> list[Diagnostic]:
    """Make an operation's moves, and return what refuses them. It is safe to repeat."""
    state, operation, context = work.state, work.operation, work.actions.context
    if not state.instances:
        return []
    with context.runtime.database.reading() as tx:
        log = MoveLog(tx, state)
    earlier = operation.options.get("revert") or log.number_of(good_revision_id)
    undone = log.since(0 if operation.action == RESTORE else earlier)
    if any(each.operation_id == operation.id for each in log.rounds):
        undone = []
    whose = operation.options.get("revision", 0), operation.action == ROLLBACK, operation.id
    settings = undone, work.goes_back, work.resizes, context.runtime.database
    moves = Moves(state, context.catalog, blueprint, *settings)
    moves.record = lambda made: log.add(Round(*whose, made))
    moves.make()
    for instance, origin in moves.origins.items():
        if list(origin) != state.path_of(instance):
            state.note(instance, f"moved from {'.'.join(origin)}", UPDATE, COMPLETE)
    return moves.problems
