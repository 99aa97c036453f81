"""The yaql library, made to stop at the limits.

yaql bounds the size of collections by itself. Time is checked here at each function call. The
few functions that could run for ever inside one call are guarded one by one.
"""

from __future__ import annotations

import collections.abc  # noqa: F401  yaql 3.2 uses it without importing it
import functools
import math
import operator
import re
import threading
import time
from collections.abc import Callable
from typing import Any

import yaql
from yaql.language import contexts, conventions, exceptions

from stoker.hot import limits
from stoker.hot.functions.base import FunctionError
from stoker.hot.patterns import compile_pattern
from stoker.hot.values import key_text, marks

_MOST_BITS = 4096
_UNCOMPILED = {"matches_", "matches_operator_string", "not_matches_operator_string"}
_SEQUENCES = {"sequence", "cycle", "repeat", "range_", "range__"}
_parser_lock = threading.Lock()  # the parser keeps state while it reads
_running = threading.local()


def _seconds_left() -> float:
    left: float = _running.began + _running.seconds - time.thread_time()
    if left <= 0:
        raise TimeoutError
    return left


class _TimedContext(contexts.Context):  # type: ignore[misc]
    def collect_functions(self, *args: Any, **kwargs: Any) -> Any:
        _seconds_left()
        return super().collect_functions(*args, **kwargs)


class _TimedPattern:
    """Stands in for a compiled `re` pattern, which cannot be interrupted."""

    def __init__(self, pattern: re.Pattern[str]) -> None:
        flags = pattern.flags & (re.IGNORECASE | re.MULTILINE | re.DOTALL)
        self._compiled = compile_pattern(pattern.pattern, flags)

    def __getattr__(self, method: str) -> Any:
        call = getattr(self._compiled, method)
        return functools.partial(call, timeout=_seconds_left(), concurrent=True)


def _is_endless(items: Any) -> bool:
    """It has no end, or more items than may be read."""
    try:
        return operator.length_hint(items, limits.YAQL_ITEMS + 1) > limits.YAQL_ITEMS
    except OverflowError:
        return True


def _guarded(payload: Callable[..., Any]) -> Callable[..., Any]:
    name = payload.__name__

    def timed_patterns(*args: Any, **kwargs: Any) -> Any:
        if name in _UNCOMPILED:  # these take (text, pattern), and compile it themselves
            found = _TimedPattern(re.compile(args[1])).search(args[0]) is not None
            return found != name.startswith("not_")
        timed = (_TimedPattern(arg) if isinstance(arg, re.Pattern) else arg for arg in args)
        return payload(*timed, **kwargs)

    def small_numbers(*args: Any, **kwargs: Any) -> Any:
        sizes = [abs(arg) for arg in (*args, *kwargs.values()) if type(arg) is int]
        too_long = any(size.bit_length() > _MOST_BITS for size in sizes)
        scales = name in ("pow_", "shift_bits_left", "round_") and len(sizes) > 1
        if too_long or (scales and sizes[1] > _MOST_BITS):
            raise limits.TooLarge(f"yaql's numbers are limited to {_MOST_BITS} bits")
        return payload(*args, **kwargs)

    def noting_if_endless(*args: Any, **kwargs: Any) -> Any:
        items = payload(*args, **kwargs)
        if _is_endless(items):
            _running.seconds = min(_running.seconds, limits.YAQL_ENDLESS_SECONDS)
        return items

    if name in _SEQUENCES:
        return noting_if_endless
    if payload.__module__.endswith(".regex") and name != "is_regex":
        return timed_patterns
    return small_numbers if payload.__module__.endswith(".math") else payload


class _GuardedContext(_TimedContext):
    def register_function(self, spec: Any, *args: Any, **kwargs: Any) -> None:
        super().register_function(spec, *args, **kwargs)
        for definitions in self._functions.values():
            for definition in definitions:
                if definition.payload.__module__.startswith("yaql.standard_library"):
                    definition.payload = _guarded(definition.payload)


@functools.cache
def _library() -> tuple[Any, Any]:
    options = {
        "yaql.limitIterators": limits.YAQL_ITEMS,
        "yaql.memoryQuota": limits.YAQL_BYTES,
        "yaql.convertSetsToLists": True,
    }
    root = _GuardedContext(convention=conventions.CamelCaseConvention())
    return yaql.YaqlFactory().create(options), yaql.create_context(context=root)


@functools.lru_cache(maxsize=4096)
def parse(expression: str) -> Any:
    if len(expression) > limits.YAQL_CHARACTERS:
        message = f"the expression is over {limits.YAQL_CHARACTERS:,} characters long"
        raise FunctionError(message, at=("expression",))
    try:
        with _parser_lock:
            return _library()[0](expression)
    except (exceptions.YaqlException, RecursionError, ValueError) as error:
        raise FunctionError("Bad expression", str(error), at=("expression",)) from None


def evaluate(expression: str, data: Any) -> Any:
    statement = parse(expression)
    _running.began, _running.seconds = time.thread_time(), limits.YAQL_SECONDS
    try:
        result = _plain(statement.evaluate({"data": data}, _library()[1].create_child_context()))
    except TimeoutError:
        raise limits.TooLarge(f"yaql ran for over {_running.seconds:g} s") from None
    except exceptions.CollectionTooLargeException:
        raise limits.TooLarge(f"a yaql collection has over {limits.YAQL_ITEMS:,} items") from None
    except (exceptions.MemoryQuotaExceededException, MemoryError):
        raise limits.TooLarge(f"a yaql value is over {limits.YAQL_BYTES // 2**20} MiB") from None
    except limits.TooLarge:
        raise
    except KeyError as error:
        hint = "to allow for a missing key, write .get(KEY, DEFAULT)"
        raise FunctionError("the data has no such key", str(error), hint=hint) from None
    except Exception as error:  # an expression can raise whatever Python can
        raise FunctionError("the expression failed", str(error) or type(error).__name__) from None
    marks(result)
    return result


def _plain(value: Any) -> Any:
    """JSON data from yaql's, which has dates and keys that are not text."""
    _seconds_left()
    if isinstance(value, dict):
        return {key_text(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("the result is not a finite number")
    if isinstance(value, int) and value.bit_length() > _MOST_BITS:
        raise limits.TooLarge(f"yaql's numbers are limited to {_MOST_BITS} bits")
    if isinstance(value, str):
        value.encode()  # refuses half of a surrogate pair, which could not be stored
    if value is None or isinstance(value, str | int | float):
        return value
    return value.isoformat() if hasattr(value, "isoformat") else str(value)
