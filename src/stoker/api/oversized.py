"""Reading a JSON object that is too large to hold, for the short fields at its two ends."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

_KEPT_BYTES = 16 * 2**10
"""Of each end. The end is parsed once for each comma in it, so this must stay small."""
_BEFORE_KEY = re.compile(r',\s*(?=")')


@dataclass
class Ends:
    """The first and the last bytes of a body."""

    head: bytes = b""
    tail: bytes = b""

    def add(self, chunk: bytes) -> None:
        self.head += chunk[: _KEPT_BYTES - len(self.head)]
        self.tail = (self.tail + chunk[-_KEPT_BYTES:])[-_KEPT_BYTES:]

    def fields(self) -> dict[str, str]:
        """The object's own fields of text that lie wholly in one end.

        A part parses as an object only if it is cut at a comma of the outermost one.
        """
        head, tail = (each.decode(errors="ignore") for each in (self.head, self.tail))
        cuts = [comma.start() for comma in _BEFORE_KEY.finditer(head)]
        starts = (head[:cut] + "}" for cut in reversed(cuts))
        endings = ("{" + tail[comma.end() :] for comma in _BEFORE_KEY.finditer(tail))
        return _first_object(starts) | _first_object(endings)


def _first_object(texts: Iterable[str]) -> dict[str, str]:
    for text in texts:
        with contextlib.suppress(ValueError, RecursionError):
            found = json.loads(text)
            return {k: v for k, v in found.items() if type(v) is str and (k + v).isprintable()}
    return {}
