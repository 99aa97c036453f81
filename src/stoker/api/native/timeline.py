"""An operation's events as steps in time, and the background changes after it, by their causes."""

from __future__ import annotations

import collections
import math
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

from msgspec.structs import replace

from stoker.api.calls import Call
from stoker.api.models import doc
from stoker.api.native import models
from stoker.api.native.models import BackgroundChange, Note, Step
from stoker.engine.runtime.errors import NotFound
from stoker.engine.service.queries import find_stack
from stoker.engine.state.stack import NO_REASON, is_own
from stoker.status import COMPLETE, IN_PROGRESS
from stoker.store import events, stacks
from stoker.store.records import Event, Operation, Stack

_MOST_EVENTS, _MOST_BACKGROUND_EVENTS, _MOST_OPERATIONS = 50_000, 2000, 100
_SAME_CHANGE_SECONDS = 5.0
_HOOK = re.compile(r"\b[Hh]ook (pre|post)-")
_WAIT = "WAIT"


def timeline(
    call: Call, *, operation: Annotated[str | None, doc("The last one by default.")] = None
) -> models.Timeline:
    """Give an operation's steps, and the background changes until the next one."""
    with call.database.reading() as tx:
        root_id = find_stack(tx, call.project, call.path["name"]).root_id
        operations = tx.having(Operation, "started_at", root_id=root_id, decrypt=False)
        named = operations[-1].id if operation is None else operation
        chosen = next((each for each in operations if each.id == named), None)
        if chosen is None:
            raise NotFound("Operation", named)
        later = (each.started_at for each in operations if each.started_at > chosen.started_at)
        until = next(later, math.inf)
        ended_at = events.end_of(tx, chosen, until)
        during = events.between(tx, root_id, chosen.started_at, ended_at or until, _MOST_EVENTS)
        since = math.nextafter(ended_at or until, math.inf)
        afterwards = events.between(tx, root_id, since, until, _MOST_BACKGROUND_EVENTS)
        family = {each.id: each for each in stacks.of_root(tx, root_id, deleted=True)}
    if ended_at is None and chosen.status != IN_PROGRESS:
        ended_at = during[-1].time if during else chosen.started_at
    steps, _ = _steps(during, family)
    _find_waits(steps, family.values())
    return models.Timeline(
        operations=list(map(_operation, operations[-_MOST_OPERATIONS:])),
        operation=replace(_operation(chosen), ended_at=ended_at),
        steps=steps,
        background=_by_cause(*_steps(afterwards, family)),
        now=ended_at or time.time(),
    )


def _operation(operation: Operation) -> models.Operation:
    return models.Operation(operation.id, operation.action, operation.status, operation.started_at)


def _steps(
    found: Sequence[Event], family: Mapping[str, Stack]
) -> tuple[list[Step], list[tuple[float, str]]]:
    """The steps, and the remarks that belong to no step."""
    steps: list[Step] = []
    remarks: list[tuple[float, str]] = []
    running: dict[tuple[str, str], Step] = {}
    latest: dict[str, Step] = {}
    before: dict[str, list[Note]] = collections.defaultdict(list)
    for event in found:
        path = ".".join([*family[event.stack_id].path, event.name])
        notes = [] if event.reason == NO_REASON else [Note(event.time, event.reason)]
        if is_own(event):
            remarks += [(event.time, event.reason)] if event.stack_id == event.root_id else ()
        elif step := running.get((path, event.action)):
            step.notes += notes
            if event.status != IN_PROGRESS:
                step.status, step.ended_at = event.status, event.time
                del running[path, event.action]
        elif event.status == IN_PROGRESS:
            notes = before.pop(path, []) + notes
            ready_at = notes[0].time if notes else event.time
            step = Step(path, event.action, IN_PROGRESS, ready_at, event.time, notes=notes)
            steps.append(running.setdefault((path, event.action), step))
            latest[path] = step
        elif notes:
            named = event.reason.startswith(f"{path} ")
            remarks.append((event.time, event.reason if named else f"{path}: {event.reason}"))
            if hook := _HOOK.search(event.reason):
                done = latest.get(path) if hook[1] == "post" else None
                (done.notes if done else before[path]).extend(notes)
    for path, notes in before.items():  # it has paused at a hook, and done nothing since
        first, last = notes[0].time, notes[-1]
        ended_at = None if " paused " in last.text else last.time
        status = COMPLETE if ended_at else IN_PROGRESS
        steps.append(Step(path, _WAIT, status, first, first, ended_at, notes=notes))
    return steps, remarks


def _find_waits(steps: Sequence[Step], family: Iterable[Stack]) -> None:
    """A deletion waits for what depends on its resource, and all else for what that needs."""
    needs: dict[tuple[bool, str], list[str]] = collections.defaultdict(list)
    for stack in family:
        for name, entry in stack.declared.items():
            for needed in entry["needs"]:
                one, other = (".".join([*stack.path, each]) for each in (name, needed))
                needs[False, one].append(other)
                needs[True, other].append(one)
    ends = {(step.action == "DELETE", step.resource): step.ended_at for step in steps}
    for step in steps:
        deletes = step.action == "DELETE"
        awaited = ((ends.get((deletes, each)), each) for each in needs[deletes, step.resource])
        if over := [(end, each) for end, each in awaited if end and end <= step.started_at]:
            step.ready_at, step.after = max(over)


def _by_cause(steps: Sequence[Step], remarks: list[tuple[float, str]]) -> list[BackgroundChange]:
    changes = [BackgroundChange(moment, text, []) for moment, text in remarks]
    latest: dict[str, tuple[float, list[Step]]] = {}
    cause = "earlier work went on"
    for step in (each for each in steps if each.action != _WAIT):
        for note in (each for each in step.notes if "because " in each.text):
            detail, _, cause = note.text.partition("because ")
            note.text = detail.rstrip(", ")
            break
        step.notes = [note for note in step.notes if note.text]
        until, group = latest.get(cause, (0.0, []))
        if step.started_at > until + _SAME_CHANGE_SECONDS:
            changes.append(BackgroundChange(step.started_at, cause, group := []))
        group.append(step)
        latest[cause] = max(until, step.ended_at or math.inf), group
    return sorted(changes, key=lambda change: change.time)
