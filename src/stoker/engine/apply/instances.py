"""Tying a node of the graph to its instance. This writes `Instance.spec` and `.applied`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stoker.engine.actions import disks
from stoker.engine.apply import holds, hooks, scaling
from stoker.engine.apply.deletions import Deletions
from stoker.engine.apply.links import ends_of
from stoker.engine.apply.work import Work
from stoker.engine.state import blocked, drift
from stoker.engine.state.stack import State, writer_of
from stoker.graph.builder.outputs_read import outputs_read
from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.desired import DELETE, RETAIN, Desired
from stoker.graph.model.nodes import ResourceNode
from stoker.hot.lifecycle import Lifecycle
from stoker.hot.values import reveal
from stoker.instance import Applied, Instance, Spec
from stoker.plugin import AutoscalerType
from stoker.plugin.builtin.stack_outputs import StackOutputs
from stoker.plugin.resource import overrides
from stoker.plugin.schema import build
from stoker.status import INIT, RESTORE, Method

_write_spec, _write_applied = writer_of(Spec), writer_of(Applied)


class Instances:
    def __init__(self, work: Work, deletions: Deletions, blueprint: Blueprint) -> None:
        self._blueprint = blueprint
        self.work, self.state, self.deletions = work, work.state, deletions
        self._rewired: set[Instance] = set()

    def of(self, node: ResourceNode) -> list[Instance]:
        return list(self.state.members(node.scope.identity.id).get(node.name, ()))

    def placeholder(self, node: ResourceNode) -> Instance:
        """An instance for which nothing has been made yet."""
        unused = (i for i in self.of(node) if i.action == INIT)
        return next(unused, None) or self.state.add(
            node.scope.identity.id, node.name, node.definition.type
        )

    def new(self, node: ResourceNode, desired: Desired) -> Instance:
        state, earlier, instance = self.state, self.of(node), self.placeholder(node)
        instance.implementation = desired.target.implementation
        instance.operation_id = self.work.actor
        for other in earlier:  # back-off goes on, or a server that keeps dying would have none
            if other is not instance and self.work.background:
                failures = max(instance.blocked.failures, other.blocked.failures)
                blocked.reset_failures(state, instance, to=failures)
                blocked.reset_failures(state, other)
                drift.inherit_repairs(state, instance, other.observed)
        if not desired.pending:
            aim(state, instance, desired)
        return instance

    def claim(self, node: ResourceNode, desired: Desired, instance: Instance) -> None:
        """Make an instance the node's own, and store what has changed with no action needed."""
        state, spec, node.instance_id = self.state, instance.spec, instance.id
        self.deletions.unmark(instance)
        for other in self.of(node):
            if other is not instance:
                self.deletions.mark(other, node, holds.because(self.work, node))
                set_webhooks(state, other, desired.webhooks)
        hooks.cancel_delete(state, instance)
        state.make_current(instance)
        if instance.type != node.definition.type:
            state.assign(instance, type=node.definition.type)
        if instance.implementation != desired.target.implementation:  # an alias of it
            state.assign(instance, implementation=desired.target.implementation)
        requires = sorted(need.instance_id for need in node.needs if need.instance_id)
        kind, settings = desired.target.kind, desired.convergence
        polled = bool(kind and not kind.virtual and settings.drift != "ignore")
        observable = kind and polled and overrides(kind, Method.OBSERVE)
        shortest = self.work.actions.context.runtime.operator_settings.shortest_interval
        joined = desired.link and settings.propagate
        if settings != spec.convergence and instance.action != INIT:
            drift.change_settings(state, instance, settings, polled=polled)
        if unfetched := instance.attributes.keys() & {*desired.costly} - {*spec.costly}:
            instance.attributes = {
                k: v for k, v in instance.attributes.items() if k not in unfetched
            }
        ours = desired.external_id is None
        deferred = spec.deferred_policy if self.work.background else desired.deletion_policy
        deferred = deferred if ours and spec.deferred_policy else ""
        was_ours = instance.action != INIT and not spec.deferred_policy
        reads = outputs_read(node, self._blueprint) if isinstance(kind, StackOutputs) else ()
        _write_spec(
            state,
            instance,
            adopt=desired.adopt or (spec.adopt if spec.adopted_in else ""),
            unchecked=ours and spec.unchecked,
            deferred_policy=deferred,
            outputs_read=reads,
            description=node.definition.description,
            deletion_policy=RETAIN if deferred else desired.deletion_policy,
            external=not ours,
            once_owned=not ours and (spec.once_owned if spec.external else was_ours),
            by_operator=desired.by_operator,
            costly=tuple(desired.costly),
            requires=tuple(requires),
            once_required=tuple(sorted({*spec.once_required, *spec.requires} - {*requires})),
            hooks=tuple(sorted(desired.hooks)),
            webhooks=tuple(desired.webhooks),
            link=tuple(desired.link),
            ends=tuple(ends_of(self.work.actions.context, desired.link) if joined else ()),
            convergence=settings,
            poll_interval=max(settings.interval, shortest) if observable else None,
            given=desired.given if polled else (),
            kept_literal=desired.kept_literal,
            deleted_with=_deleted_with(desired),
            scales=_scales(desired),
        )
        set_protection(self.work, instance, desired.lifecycle)
        blocked.clear(state, instance, failures_too=not self.work.background)
        scaling.keep_member(state, instance)
        if instance.observed.error and not self.work.background:
            drift.set_error(state, instance, "")
        if instance.spec.once_required:
            self._rewired.add(instance)

    def forget_old_edges(self) -> None:
        while self._rewired:
            if (instance := self._rewired.pop()).id in self.state.instances:
                _write_spec(self.state, instance, once_required=())


def _deleted_with(desired: Desired) -> tuple[str, ...]:
    kind = desired.target.kind
    if kind is None or desired.external_id is not None or not overrides(kind, "deleted_with"):
        return ()
    return tuple(kind.deleted_with(build(kind.Properties, desired.properties)))


def _scales(desired: Desired) -> str:
    is_autoscaler = isinstance(desired.target.kind, AutoscalerType)
    return str(reveal(desired.properties.get("group")) or "nothing") if is_autoscaler else ""


def aim(state: State, instance: Instance, desired: Desired) -> None:
    """Store what its next action aims for. Metadata that its type has added is kept."""
    added = {k: v for k, v in instance.metadata.items() if k not in instance.applied.metadata}
    instance.metadata = added | reveal(desired.metadata)
    _write_applied(state, instance, properties=desired.properties, metadata=desired.metadata)
    disks.set_source(state, instance, desired.disk_source)
    state.save(instance)


def set_properties(state: State, instance: Instance, properties: dict[str, Any]) -> None:
    _write_applied(state, instance, properties=properties)


def set_webhooks(state: State, instance: Instance, webhooks: Sequence[Any]) -> None:
    _write_spec(state, instance, webhooks=tuple(webhooks))


def set_protection(work: Work, instance: Instance, lifecycle: Lifecycle) -> None:
    """Only a user's update lifts it: a changed value, a rollback or a revert does not."""
    protect, lifts = lifecycle.protect, not (work.background or work.goes_back)
    if protect is (not instance.spec.protect) and (protect or lifts):
        actor = "" if work.background else work.actor
        _write_spec(work.state, instance, protect=bool(protect), protect_set_in=actor)
        restored = bool(protect) and work.operation.action == RESTORE
        _write_spec(work.state, instance, protect_restored=restored)


def set_deletion_policy(state: State, instance: Instance, policy: str) -> None:
    _write_spec(state, instance, deletion_policy=policy)


def set_adopt(state: State, instance: Instance, key: str) -> None:
    _write_spec(state, instance, adopt=key)


def begin_adoption(state: State, instance: Instance, revision: int | None) -> None:
    _write_spec(state, instance, adopted_in=revision or 0, unchecked=True)
    defer_policy(state, instance)


def set_unchecked(state: State, instance: Instance, unchecked: bool) -> None:
    _write_spec(state, instance, unchecked=unchecked)


def defer_policy(state: State, instance: Instance) -> None:
    policy = instance.spec.deferred_policy or instance.spec.deletion_policy
    _write_spec(state, instance, deletion_policy=RETAIN, deferred_policy=policy)


def apply_deferred_policy(state: State, instance: Instance) -> None:
    _write_spec(state, instance, deletion_policy=instance.spec.deferred_policy, deferred_policy="")


def set_passed(state: State, instance: Instance, to: str) -> None:
    """What has passed over is external, and so is never changed, repaired or deleted."""
    _write_spec(state, instance, passed_to=to, external=bool(to), returned=False)


def set_returned(state: State, instance: Instance, returned: bool) -> None:
    _write_spec(state, instance, returned=returned)


def hand_over(state: State, old: Instance, new: Instance, *, wrapped: bool) -> None:
    """Give `new` the place and the edges of `old`, which loses its hooks."""
    _write_spec(state, new, requires=old.spec.requires, once_required=old.spec.once_required)
    for instances in state.members(new.stack_id).values():
        for other in (each for each in instances if old.id in each.spec.requires):
            _write_spec(state, other, requires=tuple(sorted({*other.spec.requires, new.id})))
    if wrapped:
        _write_spec(state, old, requires=(), once_required=(), hooks=(), webhooks=())
    else:
        _write_spec(state, old, deletion_policy=DELETE, hooks=(), webhooks=())


def keep_first_name(state: State, instance: Instance) -> None:
    """Call this before it moves, so that a name made up for the real thing stays as it is."""
    first = instance.spec.first_name or f"{state.name(instance.stack_id)}-{instance.name}"
    _write_spec(state, instance, first_name=first)


def keep_edges(state: State, moved: Instance, former_holders: Sequence[Instance]) -> None:
    """Keep the order of deletion around a resource that has moved into another stack.

    Edges join the instances of one stack. The walk will write the new ones, but it may fail first.
    """
    left = {each.id: each for each in former_holders if each not in state.lineage(moved)}
    if not left and [*state.lineage(moved)][1:] == [*former_holders]:
        return
    sources = {moved.id: moved, **left}
    needed = (state.instances.get(key) for each in sources.values() for key in _needs(each))
    users = (each for each in state.instances.values() if sources.keys() & _needs(each))
    pairs = [(moved, each) for each in needed if each] + [(each, moved) for each in users]
    for pair in pairs:
        levels = zip(*(list(state.lineage(each))[::-1] for each in pair), strict=False)
        user, used = next((level for level in levels if level[0] is not level[1]), (None, None))
        if user and used and used.id not in _needs(user):
            _write_spec(state, user, once_required=(*user.spec.once_required, used.id))


def _needs(instance: Instance) -> set[str]:
    return {*instance.spec.requires, *instance.spec.once_required}
