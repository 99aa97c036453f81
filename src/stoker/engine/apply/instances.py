"""Tying a node of the graph to its stored instance."""

from __future__ import annotations

from stoker.engine.apply import hooks, policy
from stoker.engine.apply.deletions import Deletions
from stoker.engine.apply.links import ends_of
from stoker.engine.apply.work import Work
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode
from stoker.hot.values import reveal
from stoker.plugin.resource import overrides
from stoker.status import INIT, Method
from stoker.store.records import Instance


class Instances:
    def __init__(self, work: Work, deletions: Deletions) -> None:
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
        earlier, instance = self.of(node), self.placeholder(node)
        instance.implementation = desired.target.implementation
        instance.operation_id = self.work.actor
        for other in earlier:  # back-off goes on, or a server that keeps dying would have none
            if other is not instance and self.work.background:
                instance.failures, other.failures = max(instance.failures, other.failures), 0
                instance.repairs, instance.repaired_at = other.repairs, other.repaired_at
                self.state.save(other)
        if not desired.pending:
            self.aim(instance, desired)
        return instance

    def aim(self, instance: Instance, desired: Desired) -> None:
        old = instance.template_metadata
        added = {key: value for key, value in instance.metadata.items() if key not in old}
        instance.metadata = added | reveal(desired.metadata)
        instance.properties, instance.template_metadata = desired.properties, desired.metadata
        self.state.save(instance)

    def claim(self, node: ResourceNode, desired: Desired, instance: Instance) -> None:
        """Make an instance the node's own, and store what has changed with no action needed."""
        node.instance_id = instance.id
        self.deletions.unmark(instance)
        for other in self.of(node):
            if other is not instance:
                self.deletions.mark(other, node, policy.cause_of(self.work, node))
                self.state.assign(other, webhooks=list(desired.webhooks))
        if "pre-delete" in instance.asked:  # it stays after all, and its receivers must know
            hooks.withdraw(self.state, instance, "pre-delete")
            hooks.withdraw(self.state, instance, "post-create")
            self.state.assign(instance, owed="post-create", failures=0)
        self.state.make_current(instance)
        requires = sorted(need.instance_id for need in node.needs if need.instance_id)
        kind, settings = desired.target.kind, desired.convergence
        watched = kind and not kind.virtual and settings.drift != "ignore"
        joined = desired.link and settings.propagate
        facts = {
            "type": node.definition.type,
            "description": node.definition.description,
            "deletion_policy": desired.deletion_policy,
            "external": desired.external_id is not None,
            "by_operator": desired.by_operator,
            "costly": list(desired.costly),
            "requires": requires,
            "once_required": sorted({*instance.once_required, *instance.requires} - {*requires}),
            "hooks": sorted(desired.hooks),
            "webhooks": list(desired.webhooks),
            "link": list(desired.link),
            "ends": ends_of(self.work.actions.context, desired.link) if joined else [],
            "convergence": settings.as_data(),
            "look_every": settings.interval
            if kind and watched and overrides(kind, Method.OBSERVE)
            else None,
            "given": list(desired.given) if watched else [],
            "held": "",
            "stuck": "",
            "left": False,
        }
        if facts["convergence"] != instance.convergence:
            facts |= {"contested": False, "repairs": 0, "quiet_until": 0.0}
            if not watched or list(settings.ignore) != instance.convergence.get("ignore", []):
                kept = {k: v for k, v in instance.drift.items() if watched and k != "properties"}
                facts |= {"drift": kept, "look_error": ""}
        if not self.work.background:
            facts |= {"failures": 0, "look_error": ""}
        if not facts.items() <= vars(instance).items():
            vars(instance).update(facts)
            self.state.save(instance)
        if instance.once_required:
            self._rewired.add(instance)

    def forget_old_edges(self) -> None:
        while self._rewired:
            if (instance := self._rewired.pop()).id in self.state.instances:
                self.state.assign(instance, once_required=[])
