"""A template's values as trees that can be evaluated many times.

Evaluation never raises. A function that fails reports a diagnostic and gives UNKNOWN, so that
the rest is still checked and one mistake makes one message.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from stoker.hot.diagnostics import Diagnostic, Place
from stoker.hot.functions.base import Bindings, Function, FunctionError
from stoker.hot.functions.logic import truth
from stoker.hot.limits import TooLarge
from stoker.hot.values import UNKNOWN, Unknown, conceal, marks, reveal

OMITTED = object()
"""What an `if` with no third argument gives when false. Its map key or list item is dropped."""


@dataclass(frozen=True, slots=True)
class Constant:
    value: Any

    def evaluate(self, bindings: Bindings) -> Any:
        return self.value


@dataclass(frozen=True, slots=True)
class ListOf:
    items: list[Expression]

    def evaluate(self, bindings: Bindings) -> Any:
        return [v for item in self.items if (v := item.evaluate(bindings)) is not OMITTED]


@dataclass(frozen=True, slots=True)
class MapOf:
    items: dict[str, Expression]

    def evaluate(self, bindings: Bindings) -> Any:
        return {
            key: value
            for key, item in self.items.items()
            if (value := item.evaluate(bindings)) is not OMITTED
        }


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    function: Function
    args: Expression
    place: Place
    """Where the arguments are written."""

    def evaluate(self, bindings: Bindings) -> Any:
        before = len(bindings.deferred)
        value = self._apply(bindings)
        return value if len(bindings.deferred) == before else Unknown.PENDING

    def _apply(self, bindings: Bindings) -> Any:
        args, function, revealed = value_of(self.args, bindings), self.function, False
        try:
            if function.handles_marks and not function.stand_ins:
                return function.apply(args, bindings, self.place)
            secret, unknown = marks(args)
            if function.handles_marks and not unknown:
                return function.apply(args, bindings, self.place)
            plain, revealed = reveal(args) if secret else args, secret
            if not unknown:
                result = function.apply(plain, bindings, self.place)
                return conceal(result) if secret else result
            if function.stand_ins and type(plain := function.stand_ins(plain)) is not Unknown:
                function.apply(plain, bindings, self.place)
        except FunctionError as error:
            if error.detail and revealed:
                error.detail, error.hint = "", None
            bindings.report(failure(error, self.name, self.place))
        except TooLarge as error:
            bindings.report(Diagnostic(f"{self.name}: {error}", self.place.key(), kind="limit"))
        return UNKNOWN


@dataclass(frozen=True, slots=True)
class Choice:
    """`if`. Only the branch that is taken is evaluated, or counts as a dependency."""

    condition: Expression
    when_true: Expression
    when_false: Expression
    place: Place

    def evaluate(self, bindings: Bindings) -> Any:
        before = len(bindings.deferred)
        answer = decide(self.condition, self.place.at(0), bindings)
        if len(bindings.deferred) > before:
            return Unknown.PENDING
        if type(answer) is Unknown:
            bindings.tentatively(lambda: self.when_true.evaluate(bindings))
            bindings.tentatively(lambda: self.when_false.evaluate(bindings))
            return UNKNOWN
        return (self.when_true if answer else self.when_false).evaluate(bindings)


@dataclass(frozen=True, slots=True)
class Malformed:
    """A call that is written wrongly. As in Heat, that matters only if it is reached."""

    diagnostic: Diagnostic

    def evaluate(self, bindings: Bindings) -> Any:
        bindings.report(self.diagnostic)
        return UNKNOWN


Expression: TypeAlias = Constant | ListOf | MapOf | Call | Choice | Malformed


def value_of(expression: Expression, bindings: Bindings) -> Any:
    value = expression.evaluate(bindings)
    return None if value is OMITTED else value


def decide(condition: Expression, place: Place, bindings: Bindings) -> Any:
    """Evaluate the condition to True, False or UNKNOWN."""
    try:
        return truth(value_of(condition, bindings), bindings)
    except FunctionError as error:
        bindings.report(failure(error, None, place))
        return UNKNOWN


def failure(error: FunctionError, function: str | None, place: Place) -> Diagnostic:
    message = f"{error}: {error.detail[:300]}" if error.detail else str(error)
    if function and error.kind == "value":
        message = f"{function}: {message}"
    return Diagnostic(message, place.at(*error.at), error.hint, kind=error.kind)


def references(expression: Expression, bindings: Bindings) -> Iterator[Call]:
    """The calls that read a parameter or a resource, in the branches that may be taken."""
    pending = [expression]
    while pending:
        match node := pending.pop():
            case Constant():
                pass
            case Call():
                if node.function.reads:
                    yield node
                pending.append(node.args)
            case MapOf():
                pending.extend(node.items.values())
            case ListOf():
                pending.extend(node.items)
            case Choice():
                answer = decide(node.condition, node.place.at(0), bindings)
                if answer is not False:
                    pending.append(node.when_true)
                if answer is not True:
                    pending.append(node.when_false)


def first_argument(call: Call, bindings: Bindings) -> Any:
    """The name that a call reads."""
    args = call.args
    if isinstance(args, ListOf):
        args = args.items[0]
    value = reveal(value_of(args, bindings))
    return value[0] if type(value) is list and value else value
