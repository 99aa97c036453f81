"""What users ask of a stack. Each request is checked, then committed before it is answered."""

from __future__ import annotations

import contextlib
import dataclasses
import re
import uuid
from dataclasses import dataclass
from typing import Any

from stoker.engine.actions import mailboxes
from stoker.engine.apply.nested_stacks import describe
from stoker.engine.reconcile.inbox import OBSERVE, SIGNAL, WAKE
from stoker.engine.runtime import clock
from stoker.engine.runtime.errors import (
    Busy,
    Exists,
    NotFound,
    Refused,
    Unavailable,
    Unsupported,
)
from stoker.engine.service import history, imports, plans, room
from stoker.engine.service.access import Access
from stoker.engine.service.digests import Basis
from stoker.engine.service.messages import send
from stoker.engine.service.options import Options
from stoker.engine.service.plans import Proposal
from stoker.engine.service.queries import root_of
from stoker.engine.service.replacing import instances_at
from stoker.engine.state import readers
from stoker.engine.state.health import Health, findings
from stoker.engine.state.operations import start_operation, start_rollback
from stoker.engine.state.secrets import hidden_values
from stoker.engine.state.stack import State, stack_event
from stoker.engine.workers import sinks
from stoker.engine.workers.worker import Worker
from stoker.graph.model.blueprint import Blueprint, Bundle
from stoker.graph.model.identity import Identity
from stoker.graph.model.stored import Nothing, Stored
from stoker.graph.planner import lookups
from stoker.graph.planner.plan import validate
from stoker.graph.planner.planned import Plan, Planned
from stoker.graph.planner.promise import Promise
from stoker.graph.planner.safeguards import FORBIDDEN
from stoker.hot.diagnostics import Report, reports
from stoker.instance import Instance
from stoker.plugin.catalog import Catalog, PluginError
from stoker.plugin.remote import Login
from stoker.status import (
    ADOPT,
    CANCEL,
    CHECK,
    CREATE,
    DELETE,
    IN_PROGRESS,
    PRUNE,
    RESUME,
    ROLLBACK,
    UPDATE,
    Action,
)
from stoker.store import stacks
from stoker.store.errors import NameTaken
from stoker.store.records import Document, Message, Operation, Revision, Root, Stack
from stoker.store.transaction import Transaction

_NAME = re.compile(r"[a-zA-Z][a-zA-Z0-9_.-]{0,254}")


@dataclass(frozen=True)
class Accepted:
    stack: Stack
    warnings: list[Report]
    revision: int = 1


class _Parameters(Nothing):
    """Of stored state, validation needs only the root's parameters, to see which are immutable."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack

    def parameters(self, stack_id: str) -> dict[str, Any]:
        return self._stack.parameters


class Requests:
    def __init__(self, worker: Worker, login: Login | None = None) -> None:
        self.worker, self.runtime, self.database = worker, worker.runtime, worker.runtime.database
        self.login, self.access = login, Access(worker.runtime, login)

    def catalog(self, cloud: str | None = None) -> Catalog:
        try:
            return self.runtime.catalog(cloud or self.runtime.default_cloud)
        except PluginError as error:
            raise Refused(str(error)) from None

    def blueprint(self, bundle: Bundle) -> Blueprint:
        """The blueprint of a user's files, with the operator's present settings."""
        return Blueprint(
            dataclasses.replace(bundle, operator=self.runtime.operator_settings.for_a_revision())
        )

    def create(self, project: str, name: str, bundle: Bundle, options: Options) -> Accepted:
        _check_name(name)
        cloud, cloud_project = self.access.place_for_new_stack(project, options)
        stack_id = imports.checked_id(options.adopt) if options.imported else str(uuid.uuid4())
        stack = Stack(
            id=stack_id,
            root_id=stack_id,
            project=project,
            cloud_project=cloud_project,
            name=name,
            action=CREATE,
            created_at=clock.now(),
        )
        root = Root(id=stack_id, cloud=cloud, operation_id="", revision_id="")
        proposal = self._proposal(cloud, bundle, options)
        proposal.check_create(name)
        proposal.read_digest(Basis(project, name))
        blueprint, checked = proposal.blueprint, self._check(stack, proposal)
        ask = self.access.asker(cloud, None) if options.adopt is None else None
        # Validation is a plan, but for the members of groups, of which it takes only a sample.
        sampled = options.planned and any(each.is_scope for each in checked.resources)
        if ask or sampled or (options.adopt is None and plans.involves_other_stacks(blueprint)):
            found = proposal.plan_create(Identity(stack_id, name, stack.project_id), project)
            self.access.check_plan(found)
            checked.reports = _check_lookups(found, None, ask).reports
        try:
            with (
                self.access.entrusted(stack, cloud, options.heat) as entrust,
                self.database.writing(stack.root_id) as tx,
            ):
                if options.imported:
                    imports.make_way(tx, stack, root, options)
                if options.heat is None:
                    self.access.require_room(tx, project)
                stacks.add_root(tx, stack)
                tx.insert([root])
                entrust(tx)
                action = CREATE if options.adopt is None else ADOPT
                self._apply(tx, stack, root, action, blueprint, checked, options)
        except NameTaken:
            raise Exists(name) from None
        return Accepted(stack, checked.reports)

    def update(
        self, stack: Stack, bundle: Bundle, options: Options, action: Action = UPDATE
    ) -> Accepted:
        with self.database.reading() as tx:
            stack, root = _updatable(tx, stack, options)
            basis = plans.basis_of(tx, stack, root)
        proposal = self._proposal(root.cloud, bundle, options)
        digest = proposal.read_digest(basis)
        checked = self._check(stack, proposal)
        # A request that names an operation follows a plan, which has just observed the stack.
        observes = options.repair and options.after_operation is None
        if observes:
            self._renew_trust(stack)
            self._observe_for_repair(stack)
        ask = self.access.asker(root.cloud, stack)
        if digest or ask or not (stack.unguarded and plans.is_unguarded(proposal.blueprint)):
            with self.database.reading() as tx:
                stack, root = _updatable(tx, stack, options)
                if digest:
                    plans.check_unchanged(tx, root, digest.basis)
                state = State.load(tx, stack.id)
            found = proposal.check_update(state, digest)
            if ask:
                found = found or proposal.plan_update(state)
                found.reports = [each for each in found.reports if each.kind != FORBIDDEN]
                _check_lookups(found, state, ask)
        if not observes:
            self._renew_trust(stack)
        with self.database.reading() as tx:
            changes = history.compared(tx, root, proposal.blueprint)
        with self.database.writing(stack.root_id) as tx:
            stack, root = _updatable(tx, stack, options)
            if digest:
                plans.check_unchanged(tx, root, digest.basis)
            readers.check_outputs(tx, stack, proposal.blueprint.template.outputs, binding=True)
            promise = digest.promise if digest else None
            number = self._apply(
                tx, stack, root, action, proposal.blueprint, checked, options, promise, changes
            )
        return Accepted(stack, checked.reports, number)

    def plan_create(self, project: str, name: str, bundle: Bundle, options: Options) -> Plan:
        _check_name(name)
        cloud, cloud_project = self.access.place_for_new_stack(project, options)
        if options.heat:
            self.access.heats_trust(project, cloud, options.heat)
        ask = self.access.asker(cloud, None) if options.adopt is None else None
        proposal = self._proposal(cloud, bundle, options)
        proposal.check_create(name)
        found = proposal.plan_create(Identity(name=name, project=cloud_project or project), project)
        self.access.check_plan(found)
        found.digest = proposal.digest(Basis(project, name), _check_lookups(found, None, ask))
        return found

    def plan_update(self, stack: Stack, bundle: Bundle, options: Options) -> Plan:
        if options.repair:
            self._observe_for_repair(stack)
        with self.database.reading() as tx:
            stack, root = _updatable(tx, stack, options)
            state, basis = State.load(tx, stack.id), plans.basis_of(tx, stack, root)
        proposal = self._proposal(root.cloud, bundle, options)
        found = _check_lookups(
            proposal.plan_update(state), state, self.access.asker(root.cloud, stack)
        )
        self.access.check_plan(found)
        shortages = room.shortages(found, lambda: self.access.needs(root.cloud, stack))
        found.reports += reports(shortages, state.safe)
        found.digest = proposal.digest(basis, found)
        return found

    def plan_delete(self, stack: Stack, *, abandon: bool = False) -> list[Planned]:
        with self.database.reading() as tx:
            outer = tx.get(Stack, stack.root_id)
            if outer is None or outer.deleted_at is not None or stack.deleted_at is not None:
                raise NotFound("Stack", stack.name)
            if not abandon:
                readers.check_delete(tx, stack)
            return plans.plan_delete(State.load(tx, stack.root_id), stack, abandon=abandon)

    def delete(self, stack: Stack, *, abandon: bool = False) -> None:
        if not abandon:
            if not stack.unguarded:
                self.plan_delete(stack)
            self._renew_trust(stack, deleting=True)
        with self.database.writing(stack.root_id) as tx:
            if stack.parent_id is None or abandon:
                stack, root = _living_root(tx, stack, "Abandoning a nested stack")
                if not abandon:
                    readers.check_delete(tx, stack, binding=True)
                if abandon and root.node is None:  # its host may be gone for good
                    root.host, root.queued_at = None, None
                start_operation(tx, stack, root, DELETE, None, abandon=abandon)
            else:
                outer = tx.get(Stack, stack.root_id)
                if outer is None or stack.deleted_at is not None:
                    raise NotFound("Stack", stack.name)
                outer, root = _idle(tx, outer, "")
                start_operation(tx, outer, root, PRUNE, None, announce=False, nested=stack.id)
            self.worker.wake(tx, root.id)

    def act(self, stack: Stack, action: Action, *also: Document, **options: Any) -> None:
        """Suspend, resume, check or snapshot. The stack keeps the trust that it has."""
        with self.database.writing(stack.root_id) as tx:
            stack, root = _idle(tx, stack, f"{action.title()} of a nested stack")
            if action == RESUME and not root.suspended:
                raise Unsupported(f"Resuming a stack when it is {stack.action}_{stack.status}")
            tx.insert(also)
            start_operation(tx, stack, root, action, None, **options)
            self.worker.wake(tx, stack.id)

    def pause(self, stack: Stack, paused: bool) -> None:
        with self.database.writing(stack.root_id) as tx:
            stack, root = _living_root(tx, stack, "Pausing a nested stack")
            if root.paused != paused:
                root.paused, root.health = paused, Health.PAUSED if paused else Health.CONVERGING
                reason = f"Background work {'paused' if paused else 'resumed'}"
                tx.update([root])
                tx.insert([dataclasses.replace(stack_event(stack), reason=reason)])
        with contextlib.suppress(Unavailable):  # it is paused or resumed all the same
            self.observe(stack)

    def observe(self, stack: Stack) -> None:
        """Have its real resources observed now. Raises Unavailable if they do not all answer."""
        if not send(self.worker, Message(root_id=stack.root_id, kind=OBSERVE, instance_id="")):
            why = "its resources did not all answer in time"
            raise Unavailable(f"Stoker could not tell whether {stack.name} has drifted: {why}.")

    def _observe_for_repair(self, stack: Stack) -> None:
        self.observe(stack)
        with self.database.reading() as tx:
            unseen = [f for f in findings(State.load(tx, stack.root_id)) if not f["observed"]]
        if unseen:
            why = "; ".join(f"{each['resource']}: {each['reason']}" for each in unseen[:3])
            raise Unavailable(f"Stoker could not tell what {stack.name} needs repaired. {why}")

    def cancel(self, stack: Stack, *, rollback: bool) -> None:
        with self.database.writing(stack.root_id) as tx:
            stack, root = _living_root(tx, stack, "Cancelling a nested stack")
            allowed = (UPDATE,) if rollback else (CREATE, UPDATE, ROLLBACK, DELETE)
            if stack.status != IN_PROGRESS or stack.action not in allowed:
                raise Unsupported(f"Cancelling update when stack is {stack.action}_{stack.status}")
            if rollback:
                start_rollback(tx, stack, root)
            else:
                start_operation(tx, stack, root, CANCEL, None, announce=False)
            self.worker.wake(tx, stack.id)

    def signal(self, instance: Instance, details: Any) -> None:
        self.tell(instance, SIGNAL, details)

    def tell(self, instance: Instance, kind: str, body: Any = None) -> None:
        send(
            self.worker,
            Message(root_id=instance.root_id, kind=kind, instance_id=instance.id, body=body),
        )

    def answer(
        self, instance: Instance, box_id: str, answer: dict[str, Any], over: str = ""
    ) -> None:
        """Store a service's answer. This waits for no pass, which may be waiting for it.

        `over` is the size limit, if the answer has exceeded that and this is only a part of it.
        """
        with self.database.writing(instance.root_id) as tx:
            mailboxes.deliver(tx, instance.id, box_id, answer, over)
            tx.insert([Message(root_id=instance.root_id, kind=WAKE, instance_id=instance.id)])
            self.worker.wake(tx, instance.root_id)

    def bundle_of(self, stack: Stack) -> Bundle:
        with self.database.reading() as tx:
            root = tx.get(Root, stack.root_id)
            revision = tx.get(Revision, root.revision_id) if root else None
        if revision is None:
            raise NotFound("Stack", stack.name)
        return Bundle(**revision.bundle)

    def _renew_trust(self, stack: Stack, *, deleting: bool = False) -> None:
        """From now on the stack acts as this user, since the last one may be gone."""
        if self.login is None:
            return
        with self.database.reading() as tx:
            cloud = root_of(tx, stack).cloud
        with (
            self.access.renewed(stack, cloud, deleting=deleting) as entrust,
            self.database.writing(stack.root_id) as tx,
        ):
            _living_root(tx, tx.get(Stack, stack.root_id) or stack, "")
            entrust(tx)

    def _proposal(self, cloud: str, bundle: Bundle, options: Options) -> Proposal:
        blueprint = self.blueprint(bundle)
        return Proposal(self.runtime, self.catalog(cloud), cloud, blueprint, options, self.login)

    def _check(self, stack: Stack, proposal: Proposal) -> Plan:
        identity, stored = Identity(stack.id, stack.name, stack.project_id), _Parameters(stack)
        found = validate(
            proposal.blueprint, proposal.catalog, identity, need_values=True, stored=stored
        )
        self.access.check_plan(found.checked())
        return found

    def _apply(
        self,
        tx: Transaction,
        stack: Stack,
        root: Root,
        action: Action,
        blueprint: Blueprint,
        checked: Plan,
        options: Options,
        promise: Promise | None = None,
        changes: history.Comparison | None = None,
    ) -> int:
        """Store the revision and start its operation. Returns the revision's number."""
        user_name = self.login.user_name if self.login else ""
        revision = history.add(
            tx,
            root,
            action,
            blueprint,
            user_name=user_name,
            reverts_to=options.reverts_to,
            known=changes,
        )
        stack.hidden_values = hidden_values(stack, checked.root)
        vars(stack).update(describe(stack, checked.root))
        is_new = not root.revision_id
        stack.unguarded = (is_new or stack.unguarded) and plans.is_unguarded(blueprint)
        stack.owner = stack.owner or user_name
        if options.tags is not None:
            stack.tags = "".join(f",{tag}" for tag in options.tags) + "," * bool(options.tags)
        root.timeout_mins = options.timeout_mins or root.timeout_mins
        root.rollback = root.rollback if options.rollback is None else options.rollback
        sinks.subscribe(tx, root.id, blueprint.environment.event_sinks)
        more: dict[str, Any] = {
            "mend": int(options.repair),
            "adopt": options.adopt,
            "imported": options.imported,
            "keep_sizes": not options.resizes,
            "promise": None if promise is None else promise.as_data(),
            "revision": revision.number,
            "revert": options.reverts_to,
        }
        if options.restore.id:
            more["restore"] = vars(options.restore)
        if options.replace:
            more["afresh"] = sorted(instances_at(State.load(tx, root.id), options.replace))
        start_operation(tx, stack, root, action, revision.id, announce=True, **more)
        history.announce(tx, stack, revision)
        self.worker.blueprints.offer(revision.id, blueprint)
        self.worker.wake(tx, root.id)
        return revision.number


def _check_lookups(found: Plan, stored: Stored | None, ask: lookups.Ask | None) -> Plan:
    """Raises Invalid if the plan has an error, or the cloud objects to one of its values."""
    found.checked().reports += lookups.unmet(found, stored or Nothing(), ask) if ask else ()
    return found.checked()


def _living_root(tx: Transaction, stack: Stack, doing: str) -> tuple[Stack, Root]:
    """A root stack's records as they are now."""
    if stack.parent_id is not None:
        raise Unsupported(doing)
    fresh, root = tx.get(Stack, stack.id), tx.get(Root, stack.id)
    if fresh is None or root is None or fresh.deleted_at is not None:
        raise NotFound("Stack", stack.name)
    return fresh, root


def _idle(tx: Transaction, stack: Stack, doing: str) -> tuple[Stack, Root]:
    stack, root = _living_root(tx, stack, doing)
    operation = tx.get(Operation, root.operation_id)
    if operation and operation.status == IN_PROGRESS:
        raise Busy(stack.name, stack.action)
    return stack, root


def _updatable(tx: Transaction, stack: Stack, options: Options) -> tuple[Stack, Root]:
    stack, root = _living_root(tx, stack, "Updating a nested stack")
    if stack.action == DELETE and stack.status == IN_PROGRESS:
        raise Unsupported("Updating a stack when it is deleting")
    if root.suspended and stack.action != RESUME:
        raise Unsupported("Updating a stack when it is suspended")
    if stack.status == IN_PROGRESS and stack.action in (RESUME, CHECK, Action.SNAPSHOT):
        raise Busy(stack.name, stack.action)
    if options.after_operation not in (None, root.operation_id):
        raise plans.changed_since(stack.name)
    if options.cloud not in (None, root.cloud):
        raise Refused(f"{stack.name} is on the cloud {root.cloud}, and a stack cannot move")
    return stack, root


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise Refused(
            f'Invalid stack name "{name[:300]}": it must start with a letter, contain only letters,'
            ' digits, "_", "-" and ".", and be 255 characters or less.'
        )
