"""An operation's events as steps in time, and the background changes after it, by their causes."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import Annotated

from msgspec.structs import replace

from stoker.api.calls import Call
from stoker.api.models import doc
from stoker.api.native import models
from stoker.api.native.steps import Steps, by_cause, find_waits
from stoker.engine.runtime.errors import NotFound
from stoker.engine.service.queries import find_stack
from stoker.engine.state.stack import is_own
from stoker.status import CANCEL, IN_PROGRESS, ROLLBACK, Status
from stoker.store import events, stacks
from stoker.store.records import Event, Operation

_MOST_EVENTS, _MOST_BACKGROUND_EVENTS, _MOST_OPERATIONS = 50_000, 2000, 100


def timeline(
    call: Call, *, operation: Annotated[str | None, doc("The last one by default.")] = None
) -> models.Timeline:
    """Give an operation's steps, and the background changes until the next one."""
    with call.database.reading() as tx:
        root_id = find_stack(tx, call.project, call.path["name"]).root_id
        operations = tx.having(Operation, "started_at", root_id=root_id, decrypt=False)
        chosen = _chosen(operations, operation)
        following = next((e for e in operations if e.started_at > chosen.started_at), None)
        until = following.started_at if following else math.inf
        ended_at = until if chosen.status == Status.SUPERSEDED else events.end_of(tx, chosen, until)
        during = events.between(tx, root_id, chosen.started_at, ended_at or until, _MOST_EVENTS)
        since = math.nextafter(ended_at or until, math.inf)
        afterwards = events.between(tx, root_id, since, until, _MOST_BACKGROUND_EVENTS)
        family = {each.id: each for each in stacks.of_root(tx, root_id, deleted=True)}
        steps, background = Steps(family, during), Steps(family, afterwards)
        if ended_at is None and chosen.status != IN_PROGRESS:
            ended_at = during[-1].time if during else chosen.started_at
        if ended_at and steps.unfinished:
            later = events.search(tx, root_id, after=during[-1].id, limit=_MOST_BACKGROUND_EVENTS)
            steps.finish(later, ended_at)
    find_waits(steps.steps, family.values())
    listed = operations[-_MOST_OPERATIONS:]
    return models.Timeline(
        operations=list(map(_operation, listed if chosen in listed else [chosen, *listed])),
        operation=replace(
            _operation(chosen), ended_at=ended_at, reason=_ending(chosen, following, during)
        ),
        steps=steps.steps,
        background=by_cause(background),
        now=ended_at or time.time(),
        earlier_operations=len(operations) - len(listed),
        steps_cut=len(during) == _MOST_EVENTS,
        background_cut=len(afterwards) == _MOST_BACKGROUND_EVENTS,
    )


def _chosen(operations: Sequence[Operation], named: str | None) -> Operation:
    """A cancel has no steps of its own, so the default is then the cancelled operation."""
    if named is None:
        return next((e for e in reversed(operations) if e.action != CANCEL), operations[-1])
    if found := next((each for each in operations if each.id == named), None):
        return found
    raise NotFound("Operation", named)


def _operation(operation: Operation) -> models.Operation:
    return models.Operation(operation.id, operation.action, operation.status, operation.started_at)


def _ending(chosen: Operation, following: Operation | None, during: Sequence[Event]) -> str:
    if chosen.status == Status.SUPERSEDED and following:
        return {
            CANCEL: "A user cancelled it.",
            ROLLBACK: "A user cancelled it, and it was rolled back.",
        }.get(following.action, f"A newer {following.action} took over.")
    own = (each for each in during if is_own(each) and each.stack_id == each.root_id)
    return next((each.reason for each in own if each.status != IN_PROGRESS), "")
