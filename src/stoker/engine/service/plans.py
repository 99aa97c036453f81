"""Making plans, and checking a request against its plan and against what is protected."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

from stoker.engine.apply import takeover, wrapping
from stoker.engine.apply.moves import Moves
from stoker.engine.apply.promise import unshown
from stoker.engine.runtime.errors import Refused, Stale
from stoker.engine.runtime.process import Runtime
from stoker.engine.service.digests import Basis, Digest, Digests, inputs_of
from stoker.engine.service.options import Options
from stoker.engine.service.other_stacks import OtherStacks
from stoker.engine.service.replacing import instances_at
from stoker.engine.state import readers
from stoker.engine.state.move_log import MoveLog
from stoker.engine.state.operations import CHANGING_NOTHING
from stoker.engine.state.owners import Adopter
from stoker.engine.state.stack import State
from stoker.graph.model.blueprint import Blueprint, Bundle
from stoker.graph.model.identity import Identity
from stoker.graph.model.restore import NO_RESTORE
from stoker.graph.model.stored import Nothing
from stoker.graph.planner import safeguards
from stoker.graph.planner.harm import Harm
from stoker.graph.planner.plan import Advise, plan
from stoker.graph.planner.planned import Plan, Planned
from stoker.graph.planner.promise import Promise, promise_of
from stoker.graph.planner.removals import removals
from stoker.graph.planner.renames import suggest_moves
from stoker.graph.planner.steps import Action, Step
from stoker.hot.diagnostics import Invalid, reports
from stoker.hot.lifecycle import PROTECT
from stoker.hot.moved import SECTION as MOVED
from stoker.hot.values import same
from stoker.plugin.builtin import stack_outputs
from stoker.plugin.catalog import Catalog
from stoker.plugin.remote import Login
from stoker.store.records import Operation, Revision, Root, Stack
from stoker.store.transaction import Transaction

_MOST_NAMED = 20


@dataclass(frozen=True)
class Proposal:
    """What a user asks a stack to become."""

    runtime: Runtime
    catalog: Catalog
    cloud: str
    blueprint: Blueprint
    options: Options
    login: Login | None = None

    def plan_create(self, identity: Identity, project: str) -> Plan:
        advise = self._advise(project, "") if self.options.adopt is None else None
        return plan(self.blueprint, self.catalog, identity, Nothing(), advise=advise)

    def check_create(self, name: str) -> None:
        if self.options.replace:
            raise Refused(f"there is no stack {name}, so nothing can be replaced")

    def plan_update(self, state: State) -> Plan:
        """This may move instances within `state`, which must therefore not be stored."""
        present = functools.cache(lambda: self._plan_as_it_stands(state.root.id))

        def is_due(path: tuple[str, ...], step: Step) -> bool:
            due = present().get(path)
            return bool(due and due.harm >= Harm.REBUILD and same(_aims(due), _aims(step)))

        afresh, moves = instances_at(state, self.options.replace), self._prepare(state)
        found = self._plan(self.blueprint, state, is_due, afresh)
        moves.show_in(found)
        if not (moves.problems or moves.goes_back):
            suggest_moves(found)
        return found

    def digest(self, basis: Basis, found: Plan) -> str:
        return self._digests.write(basis, self._inputs, promise_of(found))

    def read_digest(self, basis: Basis) -> Digest | None:
        """The request's digest, if it has one. Raises Stale unless it is for this request."""
        if self.options.plan_digest is None:
            return None
        digest = self._digests.read(self.options.plan_digest)
        if (digest.basis.project, digest.basis.name) != (basis.project, basis.name):
            raise Stale(f"the plan is for another stack than {basis.name}: plan again")
        if digest.basis.stack_id != basis.stack_id:
            since = "deleted" if digest.basis.stack_id else "created"
            raise Stale(f"{basis.name} has been {since} since its plan was made: plan again")
        if digest.basis.revision_id != basis.revision_id:
            raise changed_since(basis.name)
        if names := self._digests.differing(digest, self._inputs):
            raise Stale(f"this request differs from its plan in {' and '.join(names)}: plan again")
        return digest

    def check_update(self, state: State, digest: Digest | None) -> Plan | None:
        """Raises Stale or Invalid if the update would destroy what it may not.

        Returns the plan, if it had to make one.
        """
        if digest is None and not self._needs_safeguards(state):
            return None
        found = self.plan_update(state)
        if digest and (lines := self._unshown(digest.promise, state, found)):
            more = [f"and {len(lines) - _MOST_NAMED} more"] * (len(lines) > _MOST_NAMED)
            listed = "".join(f"\n  {line}" for line in [*lines[:_MOST_NAMED], *more])
            raise Stale(f"this would now do what its plan did not show, so plan again:{listed}")
        # With no digest, other refusals are the operation's failure, as in Heat.
        if digest or any(
            r.kind in safeguards.KINDS and r.severity == "error" for r in found.reports
        ):
            found.checked()
        return found

    @functools.cached_property
    def _digests(self) -> Digests:
        return Digests(self.runtime.database.signing_key)

    @property
    def _inputs(self) -> dict[str, Any]:
        options: list[Any] = [self.cloud, self.options.repair, self.options.resizes]
        options += [sorted({*self.options.replace})] * bool(self.options.replace)
        return inputs_of(self.blueprint, options + ["revert"] * bool(self.options.reverts_to))

    def _advise(self, project: str, root_id: str) -> Advise:
        adopter = Adopter(project, self.cloud, root_id)
        return OtherStacks(self.runtime, adopter, self.blueprint, self.login).advise

    def _prepare(self, state: State) -> Moves:
        """Do to the state what the operation does before its walk."""
        options = self.options
        with self.runtime.database.reading() as tx:
            readers.check_outputs(tx, state.root, self.blueprint.template.outputs)
            takeover.prepare(tx, state, 0 if options.restore.id else options.reverts_to)
            readers.refresh(tx, state)
            log, root = MoveLog(tx, state), tx.get(Root, state.root.id)
        earlier = options.reverts_to or log.number_of(root.good_revision_id if root else None)
        undone, back = log.since(0 if options.restore.id else earlier), bool(options.reverts_to)
        moves = Moves(
            state,
            self.catalog,
            self.blueprint,
            undone,
            back,
            options.resizes,
            self.runtime.database,
        )
        moves.make()
        return moves

    def _needs_safeguards(self, state: State) -> bool:
        """Whether an update that has no digest must be planned all the same."""
        stored = (i.spec.protect or i.spec.external for i in state.instances.values())
        moves = self.blueprint.mentions(MOVED) or involves_other_stacks(self.blueprint)
        return _mentions_protect(self.blueprint) or moves or any(stored)

    def _plan(
        self,
        blueprint: Blueprint,
        state: State,
        is_due: safeguards.IsDue = lambda *_: False,
        afresh: frozenset[str] = frozenset(),
    ) -> Plan:
        identity = Identity(state.root.id, state.root.name, state.root.project_id)
        restore = self.options.restore if blueprint is self.blueprint else NO_RESTORE
        return plan(
            blueprint,
            self.catalog,
            identity,
            state,
            self.options.repair,
            functools.partial(wrapping.move, state),
            restore,
            resize=self.options.resizes,
            afresh=afresh,
            is_due=is_due,
            advise=self._advise(state.root.project, state.root.id),
            reverts=bool(self.options.reverts_to) and blueprint is self.blueprint,
            scrubber=state.scrubber,
        )

    def _plan_as_it_stands(self, root_id: str) -> dict[tuple[str, ...], Planned]:
        with self.runtime.database.reading() as tx:
            root, state = tx.get(Root, root_id), State.load(tx, root_id)
            revision = tx.get(Revision, root.revision_id) if root else None
        found = (
            self._plan(Blueprint(Bundle(**revision.bundle)), state).resources if revision else ()
        )
        return {each.path: each for each in found if each.node}

    def _unshown(self, promise: Promise, state: State, found: Plan) -> list[str]:
        lines: dict[str, str] = {}
        for each in found.resources:
            current = each.instance and state.current(each.instance.stack_id, each.instance.name)
            if current is None or (each.node is None and current is not each.instance):
                continue
            harm = each.harm
            why = each.reason or ", ".join(cause.name for cause in each.causes) + " changed"
            for hit in unshown(promise, state, self.catalog, current, harm):
                path, verb = ".".join(state.path_of(hit)), harm.verb if hit is current else "delete"
                said = f"{'' if each.certain else 'may '}{verb} {path}"
                lines.setdefault(path, said + (f": {why}" if each.reason or each.causes else ""))
        return list(lines.values())


def is_unguarded(blueprint: Blueprint) -> bool:
    mentioned = any(map(blueprint.mentions, ("external_id", MOVED)))
    return not (mentioned or _mentions_protect(blueprint) or involves_other_stacks(blueprint))


def involves_other_stacks(blueprint: Blueprint) -> bool:
    mapped = stack_outputs.NAME in str(blueprint.bundle.environments)
    return mapped or any(map(blueprint.mentions, ("adopt", stack_outputs.NAME)))


def _mentions_protect(blueprint: Blueprint) -> bool:
    return blueprint.mentions(PROTECT) or PROTECT in str(blueprint.registry.resources)


def basis_of(tx: Transaction, stack: Stack, root: Root) -> Basis:
    last = tx.get(Operation, root.operation_id)
    began = last.started_at if last else 0
    return Basis(stack.project, stack.name, stack.id, root.revision_id, began)


def check_unchanged(tx: Transaction, root: Root, basis: Basis) -> None:
    """A check or a snapshot may come between a plan and its update. Nothing else may."""
    operations = tx.having(Operation, root_id=root.id, decrypt=False)
    since = (each for each in operations if each.started_at > basis.last_started_at)
    if root.revision_id != basis.revision_id or any(
        o.action not in CHANGING_NOTHING for o in since
    ):
        raise changed_since(basis.name)


def changed_since(name: str) -> Stale:
    return Stale(f"{name} has been changed since its plan was made: plan again")


def plan_delete(state: State, stack: Stack, *, abandon: bool) -> list[Planned]:
    """Raises Invalid if that would delete what is protected."""
    gone = removals(state, stack.id, retained=abandon)
    guard, facade = safeguards.Safeguards(state), state.facade_of(stack)
    if facade and not abandon:
        guard.check_removal(stack.path, facade, whole_stack=True)
    for each in gone:
        if each.instance and each.action is Action.DELETE:
            guard.check_removal((*stack.path, *each.path), each.instance, whole_stack=True)
    if problems := list(guard.problems):
        raise Invalid(reports(problems))
    return gone


def _aims(step: Step | Planned) -> dict[str, Any]:
    return {cause.name: cause.after for cause in step.causes}
