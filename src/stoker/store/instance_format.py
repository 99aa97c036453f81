"""The encrypted value in an instance's row: its versions, and the upgrade from each to the next.

A value is upgraded when it is read, and stored in the present version when it is next written. A
field that has its default is left out, so the defaults belong to the version.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from stoker.hot.convergence import Convergence
from stoker.instance import PARTS, Drift, Hold, HoldKind, Question, Trigger, TriggerKind, Wait
from stoker.status import Method
from stoker.store.errors import StoreError

VERSION = 2
Value = dict[str, Any]


def encode(fields: Value) -> Value:
    parts = {name: _as_map(fields[name]) for name in PARTS.values() if name in fields}
    return {"version": VERSION, **fields, **parts}


def decode(value: Value, reason: str) -> Value:
    """The fields of an instance whose row has this value and this status reason."""
    version = value.pop("version", 1)
    if version > VERSION:
        raise StoreError("a resource was stored by a newer release of Stoker: upgrade this server")
    if version == 1:
        value = _from_version_1(value, reason)
    for part, name in PARTS.items():
        if name in value:
            value[name] = part(**{key: _typed(key, each) for key, each in value[name].items()})
    return value


def _as_map(part: Any) -> Value:
    return {
        name: _WRITERS[name](value) if name in _WRITERS else value
        for (name, default), value in zip(_defaults(part.__class__), part, strict=True)
        if value is not default and value != default
    }


@functools.cache
def _defaults(kind: Any) -> list[tuple[str, Any]]:
    return [(name, kind._field_defaults.get(name, ...)) for name in kind._fields]


def _typed(name: str, value: Any) -> Any:
    if name in _READERS:
        return _READERS[name](value)
    return tuple(value) if type(value) is list else value


def _hold(value: Value) -> Hold:
    trigger = value.get("trigger", {})
    trigger = Trigger(**trigger | {"kind": TriggerKind[trigger.get("kind", "CATCH_UP")]})
    return Hold(HoldKind[value["kind"]], value.get("detail", ""), trigger)


_WRITERS: dict[str, Callable[[Any], Any]] = {
    "convergence": Convergence.as_data,
    "questions": lambda value: list(map(_as_map, value)),
    **dict.fromkeys(("kind", "wait"), lambda value: value.name),
    **dict.fromkeys(("drift", "hold", "trigger"), _as_map),
}
_READERS: dict[str, Callable[[Any], Any]] = {
    "convergence": lambda value: Convergence(**{k: _typed("", v) for k, v in value.items()}),
    "method": Method,
    "questions": lambda value: tuple(Question(**each) for each in value),
    "drift": lambda value: Drift(**value),
    "hold": _hold,
    "wait": lambda value: Wait[value],
}
"""These two are for the fields of parts whose values are not plain JSON."""

_PARTS_OF_VERSION_1 = {
    "spec": "description deletion_policy external by_operator costly requires once_required hooks"
    " webhooks link ends convergence look_every given",
    "applied": "properties template_metadata",
    "execution": "method due started_at acted_by retries progress previous intact released"
    " may_exist sent_again former_ids",
    "hooks": "hook hook_set_by cleared owed asked",
    "observed": "drift foreign look_error unhealthy repairs repaired_at contested quiet_until"
    " degraded",
    "blocked": "held stuck failures retry_at",
    "group": "founded applied_by spares cooldown_until dismissed left",
}
_PART_OF = {name: part for part, names in _PARTS_OF_VERSION_1.items() for name in names.split()}
_RENAMED = {
    "look_every": "poll_interval",
    "template_metadata": "metadata",
    "acted_by": "actor",
    "hook": "waiting",
    "hook_set_by": "set_by",
    "asked": "questions",
    "look_error": "error",
    "held": "hold",
    "stuck": "error",
    "applied_by": "resized_in",
    "spares": "surge",
}
_HOLDS_OF_VERSION_1 = {
    "GONE": "it is gone, and cannot be updated()",
    "HOLDS_DATA": "it holds data, and would be made afresh()",
    "REPLACE": "a change of (.*) would replace it",
    "INTERRUPT": "a change of (.*) would interrupt it",
    "DELETE": "it would be deleted()",
    "REFUSED": "(?s)(.*)",
}


def _from_version_1(old: Value, reason: str) -> Value:
    """Version 1 was flat, had no number, and kept holds and refused hooks as sentences."""
    if "asked" in old:
        old["asked"] = [
            {"event": event, "url": url, "actor": question.pop("by"), **question}
            for event, questions in old["asked"].items()
            for url, question in questions.items()
        ]
    if "held" in old:
        what, _, cause = old["held"].partition(", because ")
        tried = ((kind, re.fullmatch(words, what)) for kind, words in _HOLDS_OF_VERSION_1.items())
        kind, detail = next((kind, match[1]) for kind, match in tried if match)
        trigger = {"kind": "RECORDED", "detail": cause}
        old["held"] = {"kind": kind, "detail": detail, "trigger": trigger}
    new: Value = {}
    for name, value in old.items():
        holder = new.setdefault(_PART_OF[name], {}) if name in _PART_OF else new
        holder[_RENAMED.get(name, name)] = value
    if refused := re.match(r"the hook (\S+) ", reason):
        new.setdefault("hooks", {})["refusal"] = [refused[1], reason]
    return new
