"""Keeping secrets out of text that others wrote: providers' errors, logs and source lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from stoker.hot.values import MASK, Secret, leaves, map_leaves

_SHORT = 4
"""Secrets shorter than this are masked only as whole words, or no message would be legible."""


class Scrubber:
    """Remembers the secrets that it is shown, and finds them in text."""

    def __init__(self) -> None:
        self._texts: set[str] = set()
        self._lengths: set[int] = set()

    def learn(self, value: Any) -> None:
        """Remember the secret parts of a value."""
        for leaf in leaves(value):
            if type(leaf) is Secret:
                texts = list(_texts_of(leaf.value))
                self._lengths.update(map(len, texts))
                self._texts.update(texts)

    def scrub(self, text: str) -> str:
        for secret in sorted(self._found_in(text), key=len, reverse=True):
            if len(secret) < _SHORT:
                text = re.sub(rf"(?<![\w.-]){re.escape(secret)}(?![\w-]|\.\w)", MASK, text)
            else:
                text = text.replace(secret, MASK)
        return text

    def _found_in(self, text: str) -> set[str]:
        """The sets are copied first, since a provider's thread may scrub while a pass learns."""
        if len(text) * len(self._lengths) >= len(self._texts):
            return {secret for secret in self._texts.copy() if secret in text}
        # A stack with a secret in each member has more secrets than a message has pieces.
        pieces = {
            text[at : at + n] for n in self._lengths.copy() for at in range(len(text) - n + 1)
        }
        return pieces & self._texts

    def mark(self, value: Any) -> Any:
        """A copy of plain data in which each string that holds a secret is marked."""
        if not self._texts:
            return value

        def marked(leaf: Any) -> Any:
            return Secret(leaf) if isinstance(leaf, str) and self.scrub(leaf) != leaf else leaf

        return map_leaves(value, marked)


def _texts_of(value: Any) -> Iterator[str]:
    """A secret as it is, and as programs commonly quote it."""
    for leaf in leaves(value):
        if leaf is None or isinstance(leaf, bool) or not (text := str(leaf).strip()):
            continue
        yield from (text, repr(text)[1:-1], json.dumps(text)[1:-1])
        yield quote(text, safe="", errors="replace")
