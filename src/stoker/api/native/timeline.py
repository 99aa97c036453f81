"""An operation's events as steps in time, and the background changes after it, by their causes."""

from __future__ import annotations

import collections
import dataclasses
import math
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stoker.api.calls import Call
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


@dataclass
class _Step:
    resource: str
    action: str
    status: str
    ready_at: float
    """When what it depends on was done."""
    started_at: float
    ended_at: float | None = None
    after: str | None = None
    """Of those that it waited for, the last to end."""
    notes: list[dict[str, Any]] = field(default_factory=list)


def timeline(call: Call) -> dict[str, Any]:
    with call.database.reading() as tx:
        root_id = find_stack(tx, call.project, call.path["name"]).root_id
        operations = tx.having(Operation, "started_at", root_id=root_id, unseal=False)
        wanted = call.query.get("operation", operations[-1].id)
        chosen = next((each for each in operations if each.id == wanted), None)
        if chosen is None:
            raise NotFound("Operation", wanted)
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
    return {
        "operations": list(map(_operation, operations[-_MOST_OPERATIONS:])),
        "operation": _operation(chosen) | {"ended_at": ended_at},
        "steps": list(map(dataclasses.asdict, steps)),
        "background": _by_cause(*_steps(afterwards, family)),
        "now": ended_at or time.time(),
    }


def _operation(operation: Operation) -> dict[str, Any]:
    return {name: getattr(operation, name) for name in ("id", "action", "status", "started_at")}


def _steps(
    found: Sequence[Event], family: Mapping[str, Stack]
) -> tuple[list[_Step], list[tuple[float, str]]]:
    """And the remarks that belong to no step."""
    steps: list[_Step] = []
    remarks: list[tuple[float, str]] = []
    running: dict[tuple[str, str], _Step] = {}
    latest: dict[str, _Step] = {}
    before: dict[str, list[dict[str, Any]]] = collections.defaultdict(list)
    for event in found:
        path = ".".join([*family[event.stack_id].path, event.name])
        note: dict[str, Any] = {"time": event.time, "text": event.reason}
        notes = [] if event.reason == NO_REASON else [note]
        if is_own(event):
            remarks += [(event.time, event.reason)] if event.stack_id == event.root_id else ()
        elif step := running.get((path, event.action)):
            step.notes += notes
            if event.status != IN_PROGRESS:
                step.status, step.ended_at = event.status, event.time
                del running[path, event.action]
        elif event.status == IN_PROGRESS:
            notes = before.pop(path, []) + notes
            ready_at = notes[0]["time"] if notes else event.time
            step = _Step(path, event.action, IN_PROGRESS, ready_at, event.time, notes=notes)
            steps.append(running.setdefault((path, event.action), step))
            latest[path] = step
        elif notes:
            named = event.reason.startswith(f"{path} ")
            remarks.append((event.time, event.reason if named else f"{path}: {event.reason}"))
            if hook := _HOOK.search(event.reason):
                done = latest.get(path) if hook[1] == "post" else None
                (done.notes if done else before[path]).extend(notes)
    for path, notes in before.items():  # it has paused at a hook, and done nothing since
        first, last = notes[0]["time"], notes[-1]
        ended_at = None if " paused " in last["text"] else last["time"]
        status = COMPLETE if ended_at else IN_PROGRESS
        steps.append(_Step(path, _WAIT, status, first, first, ended_at, notes=notes))
    return steps, remarks


def _find_waits(steps: Sequence[_Step], family: Iterable[Stack]) -> None:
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


def _by_cause(steps: Sequence[_Step], remarks: list[tuple[float, str]]) -> list[dict[str, Any]]:
    changes: list[dict[str, Any]] = [
        {"time": moment, "cause": text, "steps": []} for moment, text in remarks
    ]
    latest: dict[str, tuple[float, list[Any]]] = {}
    cause = "earlier work went on"
    for step in (each for each in steps if each.action != _WAIT):
        for note in (each for each in step.notes if "because " in each["text"]):
            detail, _, cause = note["text"].partition("because ")
            note["text"] = detail.rstrip(", ")
            break
        step.notes = [note for note in step.notes if note["text"]]
        until, group = latest.get(cause, (0.0, []))
        if step.started_at > until + _SAME_CHANGE_SECONDS:
            changes.append({"time": step.started_at, "cause": cause, "steps": (group := [])})
        group.append(dataclasses.asdict(step))
        latest[cause] = max(until, step.ended_at or math.inf), group
    return sorted(changes, key=lambda change: change["time"])
