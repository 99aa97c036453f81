"""Keeping the records of scopes: a nested stack's parameters, outputs and resources."""

from __future__ import annotations

import uuid
from typing import Any

from stoker.engine.apply import adoption, instances, scaling
from stoker.engine.apply.deletions import Deletions
from stoker.engine.apply.work import Work
from stoker.engine.state.secrets import hidden_values
from stoker.graph.evaluation.definitions import deletion_policy, has_lifecycle, lifecycle_of
from stoker.graph.evaluation.results import GroupResult
from stoker.graph.export.outline import declared
from stoker.graph.model import wrappers
from stoker.graph.model.desired import DELETE as DELETE_POLICY
from stoker.graph.model.desired import RETAIN, SNAPSHOT, Desired
from stoker.graph.model.nodes import OutputNode, Scope
from stoker.graph.model.stored import current_of, instances_in
from stoker.graph.model.wrappers import WRAPS, core_of
from stoker.hot.template import NOTHING
from stoker.hot.values import identical, marks, same
from stoker.instance import Instance
from stoker.plugin.schema import build
from stoker.plugin.stack import REGION
from stoker.status import ADOPT, CHECK, COMPLETE, CREATE, DELETE, FAILED, IN_PROGRESS, UPDATE
from stoker.store.records import Stack


def describe(stack: Stack, scope: Scope) -> dict[str, Any]:
    """The fields of a stack's record that follow from its scope. Outputs keep their last value."""
    template, parameters = scope.template, {}
    for name, node in scope.parameters.items():
        unchanged = node.former is not None and same(node.former, stack.parameters.get(name))
        if node.done and marks(node.value).unknown:  # a failed update has left it so
            parameters[name] = stack.parameters.get(name)
        elif node.done:
            parameters[name] = node.former if unchanged else node.value
    is_group, name = isinstance(scope.result, GroupResult), template.source.name
    inline = scope.facade_node and not is_group and name not in scope.files
    return {
        "description": template.description.replace("\0", ""),
        "template_name": None if is_group else name,
        "template_text": template.source.text if inline else None,
        "parameters": parameters,
        "outputs": {
            name: {"value": None, **stack.outputs.get(name, {}), "description": output.description}
            for name, output in template.outputs.items()
        },
        "declared": declared(scope),
    }


class NestedStacks:
    def __init__(self, work: Work, deletions: Deletions) -> None:
        self.work, self.state, self.deletions = work, work.state, deletions
        self._awaiting_cleanup: dict[str, Scope] = {}
        """Stacks that are complete only when the clean-up is. The innermost come first."""

    def stack_of(self, facade: Instance, why: str) -> Stack:
        return self.state.stacks.get(facade.inner_id or "") or self._new_stack(facade, why)

    def would_change(self, scope: Scope) -> bool:
        stack = self.state.stacks[scope.identity.id]
        return any(not identical(getattr(stack, k), v) for k, v in self._fields(scope).items())

    def opened(self, scope: Scope, desired: Desired | None = None, why: str = "") -> None:
        state, progress = self.state, self.work.progress
        stack = state.stacks[scope.identity.id]
        facade = state.facade_of(stack)
        if self._keeps_its_record(scope):
            return
        if facade and desired:
            unfinished = stack.status != COMPLETE or facade.status != COMPLETE
            unfinished &= stack.id not in self.work.unfinished.stacks
            if stack.action == DELETE:
                progress.begin(stack, UPDATE, why)
            elif unfinished and not (self.work.background and facade.action == CHECK):
                progress.touch(stack.id, why)
            result = scope.result
            data = dict(result.expansion.data) if isinstance(result, GroupResult) else {}
            wraps = {WRAPS: scope.template.wraps} if desired.target.wrapped else {}
            # What has been made stays in its region, so that is recorded once.
            region = facade.data.get(REGION) if state.members(stack.id) else desired.region
            where = {REGION: region} if region and desired.template else {}
            state.assign(facade, data=data | wraps | where)
            aim = [desired.properties, desired.metadata]
            known = not (desired.pending or (self.work.unfinished and marks(aim).unknown))
            if known and not identical(list(facade.applied), aim):
                instances.aim(state, facade, desired)
        state.assign(stack, hidden_values=hidden_values(stack, scope))
        if state.assign(stack, **self._fields(scope)):
            state.learn_parameters(stack)
            progress.touch(stack.id, why)
        self._protect(scope)

    def output(self, node: OutputNode) -> None:
        stack = self.state.stacks[node.scope.identity.id]
        value = node.value
        if stack.parent_id is None:  # a script may have printed a secret into it
            value = self.state.scrubber.originals.mark(value, keys=True)
        output = {"value": value, "description": node.output.description}
        if node.error:
            output["error"] = self.state.safe(node.error.message)
        if (self._keeps_its_record(node.scope) and node.output.name not in stack.outputs) or (
            self.work.unfinished and marks(output).unknown
        ):
            return
        if not identical(stack.outputs.get(node.output.name), output):
            stack.outputs[node.output.name] = output
            self.state.save(stack)

    def close(self, scope: Scope, facade: Instance) -> None:
        stack, progress = self.state.stacks[scope.identity.id], self.work.progress
        reference = scope.result.reference() if scope.result else None
        reference = facade.reference if marks(reference).unknown else reference
        if isinstance(scope.result, GroupResult) and not facade.group.founded:
            kind = scope.result.kind
            cooldown = kind.cooldown(build(kind.Properties, facade.applied.properties))
            scaling.found(self.state, facade, cooldown)
        shown = core_of(self.state, facade).shown_id
        if self.state.assign(facade, reference=reference, shown_id=shown):
            self.state.remember(facade)
        if stack.status == FAILED and stack.action != CHECK and not self._failure(stack):
            progress.touch(stack.id)
        self._awaiting_cleanup.pop(stack.id, None)
        if self._has_leftovers(stack.id):
            progress.touch(stack.id)
            self._awaiting_cleanup[stack.id] = scope
        else:
            self._complete(stack)

    def complete_cleaned(self) -> None:
        for stack_id, scope in list(self._awaiting_cleanup.items()):
            if scope.discarded or not scope.end.done or stack_id not in self.state.stacks:
                del self._awaiting_cleanup[stack_id]
            elif not self._has_leftovers(stack_id):
                del self._awaiting_cleanup[stack_id]
                self._complete(self.state.stacks[stack_id])

    def _complete(self, stack: Stack) -> None:
        if stack.status == IN_PROGRESS:
            self.work.progress.complete(stack, self._failure(stack))

    def _failure(self, stack: Stack) -> str | None:
        """A stack that an update has failed in stays failed, whatever is repaired in it."""
        return self.work.unfinished.stacks.get(stack.id)

    def _keeps_its_record(self, scope: Scope) -> bool:
        """A stack that a failed update has changed keeps that update's template and parameters."""
        changed = scope.identity.id in self.work.unfinished.stacks
        return changed and not isinstance(scope.result, GroupResult)

    def _has_leftovers(self, stack_id: str) -> bool:
        inside = instances_in(self.state, stack_id)
        return any(
            i.id in self.deletions.marked or i.inner_id in self._awaiting_cleanup for i in inside
        )

    def _fields(self, scope: Scope) -> dict[str, Any]:
        """The fields to store. A stack keeps its old ones until its peers are known."""
        stack = self.state.stacks[scope.identity.id]
        partial = not scope.start.done and not isinstance(scope.result, GroupResult)
        kept = self._keeps_its_record(scope) or (partial and stack.template_name)
        return {} if kept else describe(stack, scope)

    def _new_stack(self, facade: Instance, why: str) -> Stack:
        parent = self.state.stacks[facade.stack_id]
        path, suffix = [*parent.path, facade.name], facade.id.replace("-", "")[:12]
        fresh = str(uuid.uuid4()), f"{parent.name}-{facade.name}-{suffix}"
        stack_id, name = adoption.identity(self.work, path) or fresh
        fields = {"id": stack_id, "name": name, "tags": self.state.root.tags}
        stack = self.state.add_stack(parent, facade.name, facade_id=facade.id, **fields)
        facade.inner_id = facade.physical_id = facade.shown_id = stack.id
        self.work.progress.begin(stack, ADOPT if self.work.adopts else CREATE, why)
        return stack

    def _protect(self, scope: Scope) -> None:
        """Honour `protect`, `Retain` and `Snapshot` at once, also for what is about to be replaced.

        The update may fail before it reaches the resource. `Snapshot` is lifted from what is being
        replaced only once its delete has failed, which is the way out if it cannot be saved.
        """
        members = self.state.members(scope.identity.id)
        for name, node in scope.resources.items():
            if name not in members:
                continue
            sets_protection = node.target and not self.work.background and has_lifecycle(node)
            if sets_protection and (current := current_of(members[name])):
                with scope.early():
                    instances.set_protection(self.work, current, lifecycle_of(node))
            inherits = (
                wrappers.is_wrapped(node) and scope.facade_values["deletion_policy"] == SNAPSHOT
            )
            policy = SNAPSHOT if inherits else DELETE_POLICY
            if node.definition.deletion_policy is not NOTHING:
                with scope.early():
                    policy = deletion_policy(node)
            for instance in members[name]:
                before = instance.spec.deletion_policy
                alike = node.target and node.target.implementation == instance.implementation
                stuck = (instance.action, instance.status) == (DELETE, FAILED)
                if (
                    policy == RETAIN
                    or (policy == SNAPSHOT and before == DELETE_POLICY and alike)
                    or (before == SNAPSHOT and stuck)
                ):
                    instances.set_deletion_policy(self.state, instance, policy)
