"""Whether a template reads attributes that it does not name."""

from __future__ import annotations

from typing import Any

_FUNCTIONS = ("get_attr", "Fn::GetAtt")
_FORWARDING = ("attributes", "outputs", "outputs_list")
"""A group's attributes that take the name of its members' attribute next."""


def reads_unnamed_attributes(data: Any) -> bool:
    """Whether a `get_attr` in it reads all attributes, or one whose name a function gives."""
    pending, seen = [data], set()
    while pending:
        part = pending.pop()
        if type(part) in (dict, list) and id(part) not in seen:  # YAML's aliases share parts
            seen.add(id(part))
            pending += part.values() if type(part) is dict else part
            calls = (part[name] for name in _FUNCTIONS if type(part) is dict and name in part)
            if any(map(_is_unnamed, calls)):
                return True
    return False


def _is_unnamed(args: Any) -> bool:
    if type(args) is not list or len(args) == 1:
        return True
    for step in args[1:]:
        if type(step) is dict:
            return True
        is_member = str(step).startswith("resource.") and step.count(".") == 1
        if not is_member and str(step).rpartition(".")[2] not in _FORWARDING:
            break
    return False
