"""Checking what a resource type's method returned, before the engine relies on it."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

from stoker.plugin import Context, Demand, Failure, Gone, NotReady, Observed, Ready
from stoker.status import Method

_OUTCOMES = Ready | NotReady | Observed | Gone
_NEVER_READY = (Method.FIND, Method.SIGNAL, Method.MEASURE)
_ENCODER = json.JSONEncoder(allow_nan=False)


class WrongAnswer(Failure):
    """The resource type has broken the plug-in interface."""


def checked(method: Method, context: Context, answer: Any) -> Any:
    """Raises WrongAnswer."""
    usual = type(answer) is Ready and type(answer.attributes) is dict and answer.secrets == ()
    if usual and method not in _NEVER_READY:
        return answer
    if fault := _fault(method, answer):
        said = "None" if answer is None else type(answer).__name__
        raise WrongAnswer(f"{method} answered {said}, {fault} (a fault in the type {context.type})")
    return answer


def _fault(method: Method, answer: Any) -> str:
    if method == Method.FIND:
        return "and not an id or None" * isinstance(answer, _OUTCOMES | bool | dict | list | tuple)
    if method == Method.FIND_TWINS:
        fits = isinstance(answer, list | tuple | set) and all(type(e) in (str, int) for e in answer)
        return "" if fits else "and not a list of ids"
    if method == Method.SIGNAL:
        return "and not text or None" * bool(answer and not isinstance(answer, str))
    if method == Method.MEASURE:
        fits = isinstance(answer, Demand) and type(answer.size) is int and answer.size >= 0
        fits = fits and type(answer.metric) in (int, float) and math.isfinite(answer.metric)
        return "" if fits and type(answer.reason) is str else "and not a Demand of finite numbers"
    if method == Method.LOG or isinstance(answer, Gone):
        return ""
    if isinstance(answer, NotReady):
        finite = isinstance(answer.seconds, int | float) and math.isfinite(answer.seconds)
        fits = finite and isinstance(answer.reason or "", str)
        return "" if fits else "whose seconds must be a number, and whose reason text"
    if not isinstance(answer, Ready | Observed):
        return f"and not {'Observed or Gone' if method == Method.OBSERVE else 'Ready or NotReady'}"
    maps = answer.attributes, getattr(answer, "properties", None)
    if not all(isinstance(each or {}, Mapping) for each in maps):
        return "whose attributes and properties must be maps"
    paths = answer.secrets
    fits = isinstance(paths, list | tuple | set) and all(isinstance(p, list | tuple) for p in paths)
    return "" if fits else "whose secrets must be a list of paths, each a list"


def copied(data: Any) -> Any:
    """A copy of a map that shares nothing, and is JSON data. Raises TypeError or ValueError."""
    if not data:
        return {}
    if not isinstance(data, dict):
        raise TypeError(f"a {type(data).__name__} is not a map")
    if type(data) is dict and all(type(k) is type(v) is str for k, v in data.items()):
        return dict(data)
    return json.loads(_ENCODER.encode(data))
