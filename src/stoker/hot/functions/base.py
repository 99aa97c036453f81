"""What a function is, and what it may ask of the stack that it is evaluated in."""

from __future__ import annotations

from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from stoker.hot.diagnostics import Diagnostic, Place
from stoker.hot.values import UNKNOWN, Secret, Unknown, conceal, kind_of, map_leaves


class FunctionError(Exception):
    """A function cannot give a value.

    `message` holds none of its arguments. `detail` may, and is dropped if any is secret. `at` is
    the path of the argument at fault.
    """

    def __init__(
        self,
        message: str,
        detail: str = "",
        *,
        hint: str | None = None,
        at: tuple[str | int, ...] = (),
        kind: str = "value",
    ) -> None:
        super().__init__(message)
        self.detail, self.hint, self.at, self.kind = detail, hint, at, kind


class Bindings(Protocol):
    """The names in one stack. Each method raises FunctionError for a name that is not there."""

    @property
    def deferred(self) -> Sized:
        """This list grows with each read of a value that is PENDING."""

    def parameter(self, name: str) -> Any: ...

    def condition(self, name: str) -> Any:
        """Return True, False or UNKNOWN."""

    def has_resource(self, name: str) -> bool: ...

    def reference(self, resource: str) -> Any: ...

    def attribute(self, resource: str, path: list[Any]) -> Any:
        """Return an attribute, or all of them for an empty path."""

    def check_attribute(self, resource: str, name: str) -> None:
        """Refuse a name that the resource's type does not have, and read nothing."""

    def file(self, name: str, place: Place) -> str: ...

    def facade(self, key: str) -> Any: ...

    def mappings(self) -> Any: ...

    def report(self, diagnostic: Diagnostic) -> None: ...

    def tentatively(self, evaluate: Callable[[], Any]) -> None:
        """Evaluate what may never be used, so that its errors are only warnings."""


@dataclass(frozen=True)
class Function:
    apply: Callable[[Any, Bindings, Place], Any]
    usage: str
    fits: Callable[[Any], object] = lambda written: True
    """Whether the arguments, as written, have the right form. It may raise FunctionError."""
    handles_marks: bool = False
    """If False, the function gets plain data, and its result is secret or unknown if any argument
    is.
    """
    reads: Literal["parameter", "resource", "either"] | None = None
    """What its first argument names."""
    stand_ins: Callable[[Any], Any] | None = None
    """For arguments that are partly unknown: the same, with each unknown part replaced by a value
    that cannot be wrong. The function is applied to those, which checks the known parts, and its
    own result is unknown. It may raise FunctionError, or give UNKNOWN if it has nothing to check.
    """


def pure(apply: Callable[[Any], Any]) -> Callable[[Any, Bindings, Place], Any]:
    return lambda args, bindings, place: apply(args)


def known_or(value: Any, stand_in: Any, inner: Any = "x") -> Any:
    """A value with `stand_in` if it is unknown as a whole, and with `inner` for unknown parts."""
    if type(value) is Unknown:
        return stand_in
    return map_leaves(value, lambda leaf: inner if type(leaf) is Unknown else leaf)


def by_position(*stand_ins: Any) -> Callable[[Any], Any]:
    """The `stand_ins` of a list of arguments. The last one serves for any more."""

    def replaced(args: Any) -> Any:
        if type(args) is not list:
            return known_or(args, UNKNOWN)
        return [known_or(arg, stand_ins[min(n, len(stand_ins) - 1)]) for n, arg in enumerate(args)]

    return replaced


def list_of(least: int, most: int | None = None) -> Callable[[Any], bool]:
    return lambda args: type(args) is list and least <= len(args) <= (most or len(args))


def expect(kind: type, value: Any, what: str, *at: str | int) -> Any:
    if type(value) is not kind:
        message = f"{what} must be {kind_of(kind())}, not {kind_of(value)}"
        raise FunctionError(message, at=at)
    return value


def spread(value: Any) -> Any:
    """Turn a secret map or list into a plain one of secrets, so that it can be taken apart."""
    if type(value) is Secret and type(value.value) is dict:
        return {key: conceal(item) for key, item in value.value.items()}
    if type(value) is Secret and type(value.value) is list:
        return [conceal(item) for item in value.value]
    return value
