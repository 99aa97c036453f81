"""From events to steps in time: what each waited for, and what caused those of background work."""

from __future__ import annotations

import collections
import math
import re
from collections.abc import Iterable, Mapping, Sequence

from stoker.api.native.models import BackgroundChange, Note, Step
from stoker.engine.state.stack import NO_REASON, is_own
from stoker.status import CHECK, COMPLETE, FAILED, IN_PROGRESS, Action
from stoker.store.records import Event, Stack

_SAME_CHANGE_SECONDS = 5.0
_HOOK = re.compile(r"(?:(?P<pauses>\w+ paused until )?Hook|the hook) (?P<when>pre|post)-\w+ ")
_GOES_ON = ("is cleared", "so work goes on")
_WAIT = "WAIT"


class Steps:
    """A wait at a hook is a step of its own, and its notes are also on the step that it is for."""

    def __init__(self, family: Mapping[str, Stack], found: Iterable[Event]) -> None:
        self.steps: list[Step] = []
        self.remarks: list[tuple[float, str]] = []
        """What belongs to no step."""
        self.unfinished: dict[tuple[str, str], Step] = {}
        self._family = family
        self._latest: dict[str, Step] = {}
        self._before: dict[str, list[Note]] = collections.defaultdict(list)
        for event in found:
            if not is_own(event):
                self._add(self._path(event), event)
            elif event.stack_id == event.root_id:
                self.remarks.append((event.time, event.reason))

    def finish(self, later: Iterable[Event], ended_at: float) -> None:
        """An action may outlast its operation, but a wait at a hook ends with it."""
        for key in [key for key in self.unfinished if key[1] == _WAIT]:
            self._end(key, FAILED, ended_at, [Note(ended_at, "the operation ended first")])
        for event in (each for each in later if each.status != IN_PROGRESS and not is_own(each)):
            if (key := (self._path(event), event.action)) in self.unfinished:
                self._end(key, event.status, event.time, _notes(event))

    def _path(self, event: Event) -> str:
        return ".".join([*self._family[event.stack_id].path, event.name])

    def _add(self, path: str, event: Event) -> None:
        key, notes = (path, event.action), _notes(event)
        if hook := _HOOK.match(event.reason):
            self._add_hook(path, event, hook)
        elif key in self.unfinished and event.status == IN_PROGRESS:
            self.unfinished[key].notes += notes
        elif key in self.unfinished:
            self._end(key, event.status, event.time, notes)
        elif event.status == IN_PROGRESS:
            self._latest[path] = self._begin(key, event.time, self._before.pop(path, []) + notes)
        elif event.status == FAILED and event.action not in (CHECK, Action.SIGNAL):
            self._begin(key, event.time, [])  # it failed before its type was called
            self._end(key, FAILED, event.time, notes)
        elif notes:
            self._remark(path, event)

    def _add_hook(self, path: str, event: Event, hook: re.Match[str]) -> None:
        key, notes = (path, _WAIT), _notes(event)
        status = COMPLETE if event.reason.endswith(_GOES_ON) else FAILED
        self._remark(path, event)
        if key not in self.unfinished and (hook["pauses"] or status == FAILED):
            self._begin(key, event.time, [])
        if hook["pauses"]:
            self.unfinished[key].notes += notes
        elif key in self.unfinished:
            self._end(key, status, event.time, notes)
        if hook["when"] == "pre":
            self._before[path] += notes
        elif done := self._latest.get(path):
            done.notes += notes
            done.status = FAILED if status == FAILED else done.status

    def _begin(self, key: tuple[str, str], moment: float, notes: list[Note]) -> Step:
        ready_at = notes[0].time if notes else moment
        step = self.unfinished[key] = Step(*key, IN_PROGRESS, ready_at, moment, notes=notes)
        self.steps.append(step)
        return step

    def _end(self, key: tuple[str, str], status: str, moment: float, notes: list[Note]) -> None:
        step = self.unfinished.pop(key)
        step.status, step.ended_at, step.notes = status, moment, step.notes + notes

    def _remark(self, path: str, event: Event) -> None:
        named = event.reason.startswith(f"{path} ")
        self.remarks.append((event.time, event.reason if named else f"{path}: {event.reason}"))


def _notes(event: Event) -> list[Note]:
    return [] if event.reason == NO_REASON else [Note(event.time, event.reason)]


def find_waits(steps: Sequence[Step], family: Iterable[Stack]) -> None:
    """A deletion waits for what depends on its resource, and all else for what that needs."""
    needs: dict[tuple[bool, str], list[str]] = collections.defaultdict(list)
    for stack in family:
        for name, entry in stack.declared.items():
            for needed in entry["needs"]:
                one, other = (".".join([*stack.path, each]) for each in (name, needed))
                needs[False, one].append(other)
                needs[True, other].append(one)
    actions = (step for step in steps if step.action != _WAIT)
    ends = {(step.action == "DELETE", step.resource): step.ended_at for step in actions}
    for step in steps:
        deletes = step.action == "DELETE"
        awaited = ((ends.get((deletes, each)), each) for each in needs[deletes, step.resource])
        if over := [(end, each) for end, each in awaited if end and end <= step.started_at]:
            step.ready_at, step.after = max(over)


def by_cause(found: Steps) -> list[BackgroundChange]:
    changes = [BackgroundChange(moment, text, []) for moment, text in found.remarks]
    steps = [each for each in found.steps if each.action != _WAIT]
    causes = list(map(_take_cause, steps))
    latest: dict[str, tuple[float, list[Step]]] = {}
    for index, step in enumerate(steps):
        cause = causes[index] or _implied_cause(steps, causes, index)
        until, group = latest.get(cause, (0.0, []))
        if step.started_at > until + _SAME_CHANGE_SECONDS:
            changes.append(BackgroundChange(step.started_at, cause, group := []))
        group.append(step)
        latest[cause] = max(until, step.ended_at or math.inf), group
    return sorted(changes, key=lambda change: change.time)


def _take_cause(step: Step) -> str:
    """The cause that one of its notes gives, which is taken out of that note."""
    cause = ""
    if note := next((each for each in step.notes if "because " in each.text), None):
        detail, _, cause = note.text.partition("because ")
        note.text = detail.rstrip(", ")
    elif step.notes and step.notes[0].text.endswith(" by a user"):
        cause = f"{step.resource} was {step.notes.pop(0).text}"
    step.notes = [note for note in step.notes if note.text]
    return cause


def _implied_cause(steps: Sequence[Step], causes: Sequence[str], index: int) -> str:
    """A nested stack is begun for what changes in it, and a step within one is part of that."""
    step = steps[index]
    for other, cause in zip(steps[index:], causes[index:], strict=True):
        if other.started_at > (step.ended_at or math.inf):
            break
        if cause and other.resource.startswith(f"{step.resource}."):
            return cause
    for other, cause in zip(steps[index::-1], causes[index::-1], strict=True):
        holds = step.resource.startswith(f"{other.resource}.")
        if cause and holds and step.started_at <= (other.ended_at or math.inf):
            return cause
    return "earlier work went on"
