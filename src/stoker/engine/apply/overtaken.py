"""Waiting for calls and actions of older work, before an operation does anything else."""

from __future__ import annotations

import functools
from collections.abc import Iterable

from stoker.engine.apply.work import Work
from stoker.instance import Instance
from stoker.status import Method


class Overtaken:
    """A phase. It waits for each instance's call, and for its action if that is uninterruptible."""

    def __init__(self, work: Work, instances: Iterable[Instance]) -> None:
        self._work, self._left = work, set(instances)
        for instance in list(self._left):
            self._check(instance)

    @classmethod
    def to_cancel(cls, work: Work) -> Overtaken:
        """Wait for each call that could still change something, so that none outlasts a cancel."""
        actions = work.actions
        outstanding = list(filter(actions.is_uninterruptible, actions.pending()))
        for instance in outstanding:
            actions.abandon(instance, "cancelled")
        calling = (each.instance for each in actions.calls.pending.values() if each.stores)
        return cls(work, [*outstanding, *calling])

    @classmethod
    def to_delete(cls, work: Work) -> Overtaken:
        """Wait for the updates that may replace a resource, and so leave one more to delete."""
        actions = work.actions
        updating = {i for i in actions.pending() if i.execution.method == Method.UPDATE}
        calls = actions.calls.pending.items()
        updating |= {each.instance for call, each in calls if call.method == Method.UPDATE}
        return cls(work, (i for i in updating if actions.may_replace(i)))

    @property
    def finished(self) -> bool:
        return not self._left

    def step(self) -> bool:
        return False

    def _check(self, instance: Instance) -> None:
        actions = self._work.actions
        if actions.calling(instance) or actions.is_uninterruptible(instance):
            self._work.when_idle(instance, functools.partial(self._check, instance))
        else:
            self._left.discard(instance)
