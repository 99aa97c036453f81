"""Compiling users' regular expressions. Unlike `re`, the library `regex` takes a time limit."""

from __future__ import annotations

import re
from typing import Any

from stoker.hot import limits

_REPEAT = r"(?P<repeat>\+|\{(?P<least>[\d\s]*+)[,\d\s]*+\})"
_TOKEN = re.compile(_REPEAT + r"|\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|.", re.DOTALL)
_HARD_TO_READ = re.compile(r"\(\?(#|[a-zA-Z0-9-]{0,12}[xV])|\[:\^?[\w\s=.-]{1,40}:\]")
_ANY_REPEAT = re.compile(r"(?P<of_group>(?<=[)\s]))?(\+|\{(?P<least>[^,{}]*+))")


def compile_pattern(pattern: str, flags: int = 0) -> Any:
    """Compile a user's pattern. Raises TooLarge, or ValueError if it is invalid."""
    import regex

    if _written_out(pattern) > limits.PATTERN_PARTS:
        raise limits.TooLarge(f"the pattern's repeats come to over {limits.PATTERN_PARTS:,} parts")
    try:
        return regex.compile(pattern, flags)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"the pattern is not valid: {error}") from None


def _written_out(pattern: str) -> int:
    """Estimate the compiled size. The library expands each repeat, and cannot be interrupted."""
    if _HARD_TO_READ.search(pattern):
        return _at_worst(pattern)
    sizes, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token["repeat"]:
            sizes[-1] += last * (_copies(token) - 1)
            last *= _copies(token)
        elif token[0] == "(":
            sizes.append(last := 0)
        else:
            last = sizes.pop() if token[0] == ")" and len(sizes) > 1 else 1
            sizes[-1] += last
        if sizes[-1] > limits.PATTERN_PARTS:
            break
    return sum(sizes)


def _at_worst(pattern: str) -> int:
    """Give an upper bound on the size, for a pattern whose comments could hide its nesting."""
    parts, times = 1, 1
    for repeat in _ANY_REPEAT.finditer(pattern):
        if repeat["of_group"] is None:
            parts += _copies(repeat)
        else:
            times = min(times * _copies(repeat), limits.PATTERN_PARTS + 1)
    return parts * times


def _copies(repeat: re.Match[str]) -> int:
    least = "1" if repeat["least"] is None else re.sub(r"\D", "", repeat["least"]).lstrip("0")
    return 1 + int(least[:9] or 0)
