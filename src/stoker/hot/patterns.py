"""Compiling users' regular expressions. Unlike `re`, the library `regex` takes a time limit."""

from __future__ import annotations

import re
from typing import Any

from stoker.hot import limits

_TOKEN = re.compile(r"\{\s*(\d[\d\s]*)[,\d\s]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.", re.DOTALL)
_HARD_TO_READ = re.compile(r"\(\?(#|[\w-]*[xV])|\[:")
_COUNT = re.compile(r"\{[^}\d]*(\d[^,}]*)")


def compile_pattern(pattern: str, flags: int = 0) -> Any:
    """Raises TooLarge, or ValueError."""
    import regex

    if _written_out(pattern) > limits.PATTERN_PARTS:
        raise limits.TooLarge(f"the pattern's repeats come to over {limits.PATTERN_PARTS:,} parts")
    try:
        return regex.compile(pattern, flags)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(f"the pattern is not valid: {error}") from None


def _written_out(pattern: str) -> int:
    """The library writes each counted repeat out in full, and cannot be stopped while it does."""
    if _HARD_TO_READ.search(pattern):  # so each repeat is taken to hold all the others
        size = 1
        for count in _COUNT.findall(pattern):
            size = min(size * _number(count), limits.PATTERN_PARTS + 1)
        return size
    sizes, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token[1]:
            sizes[-1] += last * (_number(token[1]) - 1)
            last *= _number(token[1])
        elif token[0] == "(":
            sizes.append(last := 0)
        else:
            last = sizes.pop() if token[0] == ")" and len(sizes) > 1 else 1
            sizes[-1] += last
        if sizes[-1] > limits.PATTERN_PARTS:
            break
    return sum(sizes)


def _number(text: str) -> int:
    return max(1, int(re.sub(r"\D", "", text).lstrip("0")[:9] or 1))
