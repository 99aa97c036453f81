"""The functions of conditions."""

from __future__ import annotations

from typing import Any

from stoker.hot.functions.base import Bindings, Function, FunctionError, list_of, pure
from stoker.hot.values import UNKNOWN, Unknown, kind_of, unwrap


def truth(value: Any, bindings: Bindings) -> Any:
    """True, False or UNKNOWN, from a boolean or a condition's name.

    Which resources exist cannot be hidden, so a secret's mark ends here.
    """
    plain = unwrap(value)
    if type(plain) is bool or type(plain) is Unknown:
        return plain
    if plain is None:
        return True
    if type(value) is not str:
        message = f"a condition must be a boolean or a condition's name, not {kind_of(value)}"
        raise FunctionError(message, kind="condition")
    return bindings.condition(plain)


def _negate(value: Any, bindings: Bindings) -> Any:
    answer = truth(value, bindings)
    return UNKNOWN if type(answer) is Unknown else not answer


def _combine(args: list[Any], bindings: Bindings, *, decisive: bool) -> Any:
    unknown = False
    for arg in args:
        answer = truth(arg, bindings)
        if answer is decisive:
            return decisive
        unknown = unknown or type(answer) is Unknown
    return UNKNOWN if unknown else not decisive


EQUALS = Function(pure(lambda args: args[0] == args[1]), "[VALUE, VALUE]", list_of(2, 2))
NOT = Function(
    lambda arg, bindings, place: _negate(arg, bindings),
    "CONDITION",
    lambda arg: arg is not None,
    handles_marks=True,
)
CFN_NOT = Function(
    lambda args, bindings, place: _negate(args[0], bindings), "[CONDITION]", list_of(1, 1), True
)
AND = Function(
    lambda args, bindings, place: _combine(args, bindings, decisive=False),
    "[CONDITION, CONDITION...]",
    list_of(2),
    handles_marks=True,
)
OR = Function(
    lambda args, bindings, place: _combine(args, bindings, decisive=True),
    "[CONDITION, CONDITION...]",
    list_of(2),
    handles_marks=True,
)
