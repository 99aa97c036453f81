"""The statuses of nested stacks and their facades, as an operation passes through them."""

from __future__ import annotations

from stoker.engine.runtime import clock
from stoker.engine.state import blocked
from stoker.engine.state.stack import State
from stoker.instance import Instance
from stoker.status import COMPLETE, FAILED, IN_PROGRESS, ROLLBACK, UPDATE, Action, Status
from stoker.store.records import Stack


class Progress:
    def __init__(self, state: State, action: Action) -> None:
        self.state = state
        self._change = ROLLBACK if action == ROLLBACK else UPDATE

    def touch(self, stack_id: str, why: str = "") -> None:
        """Put a stack in progress before something in it changes. Otherwise it has no event."""
        stack = self.state.stacks[stack_id]
        if stack.parent_id is not None and stack.status != IN_PROGRESS:
            self.begin(stack, self._change, why)

    def begin(self, stack: Stack, action: Action, why: str = "") -> None:
        self.touch(stack.parent_id or stack.id, why)
        if action in (UPDATE, ROLLBACK):
            stack.updated_at = clock.now()
        self._move_facade(stack, action, IN_PROGRESS, why)
        self.state.move_stack(stack, action, IN_PROGRESS, f"Stack {action} started")

    def complete(self, stack: Stack, failure: str | None = None) -> None:
        if failure:
            self.state.move_stack(stack, stack.action, FAILED, failure)
            self._move_facade(stack, stack.action, FAILED, failure)
        elif stack.status == IN_PROGRESS:
            reason = f"Stack {stack.action} completed successfully"
            self.state.move_stack(stack, stack.action, COMPLETE, reason)
            self._move_facade(stack, stack.action, COMPLETE)

    def fail(self, instance: Instance, action: Action, message: str, label: str = "") -> str:
        """Fail each stack around an instance. Returns the reason for the root stack."""
        stack, where = self.state.stacks[instance.stack_id], f"resources.{instance.name}"
        label = f"{label}: " if label else ""
        while facade := self.state.facade_of(stack):
            reason = f"Resource {action} failed: {label}{where}: {message}"
            if stack.status == COMPLETE:
                self.touch(stack.id)
            self.state.move_stack(stack, stack.action, FAILED, reason)
            where = f"resources.{facade.name}.{where}"
            self._move_facade(stack, stack.action, FAILED, f"{label}{where}: {message}")
            stack, action = self.state.stacks[facade.stack_id], facade.action
        return f"Resource {action} failed: {label}{where}: {message}"

    def abort(self, why: str) -> None:
        """Fail the nested stacks that are still in progress, since nothing more will start."""
        for stack in reversed(list(self.state.stacks.values())):
            if stack.parent_id is not None and stack.status == IN_PROGRESS:
                reason = f"{stack.action} aborted ({why})"
                self.state.move_stack(stack, stack.action, FAILED, reason)
                self._move_facade(stack, stack.action, FAILED, reason)

    def _move_facade(self, stack: Stack, action: Action, status: Status, reason: str = "") -> None:
        if facade := self.state.facade_of(stack):
            if status == COMPLETE:
                blocked.reset_failures(self.state, facade)
            self.state.move(facade, UPDATE if action == ROLLBACK else action, status, reason)
