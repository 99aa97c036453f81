"""Keeping secrets out of text that others wrote: providers' errors, logs and source lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

from stoker.hot.values import MASK, Secret, conceal, leaves, mask

SHORT = 4
"""Secrets shorter than this are masked only as whole words, or no message would be legible."""
_SETTING = re.compile(r"""(?:export\s+)?["']?[\w.-]+["']?\s*[=:]\s*["']?([^\s"'].{6,}[^"',;])""")
"""A line such as NAME="VALUE", whose value is long enough to be told from ordinary words."""


class Scrubber:
    """Remembers the secrets that it is shown, and finds them in text."""

    def __init__(self) -> None:
        self._texts: set[str] = set()
        self._lengths: set[int] = set()

    @property
    def _is_empty(self) -> bool:
        return not self._texts

    def learn(self, value: Any) -> None:
        """Remember the secret parts of a value."""
        self._add(secret_texts(value))

    def _add(self, secrets: Iterable[str]) -> None:
        texts = [spelling for text in secrets for spelling in _spellings(text)]
        self._lengths.update(map(len, texts))
        self._texts.update(texts)

    def scrub(self, text: str, also: Scrubber | None = None) -> str:
        """The longest secret of either scrubber goes first, since it may hold a shorter one."""
        found = self._found_in(text) | also._found_in(text) if also else self._found_in(text)
        for secret in sorted(found, key=len, reverse=True):
            if len(secret) < SHORT:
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

    def mark(self, value: Any, *, keys: bool = False) -> Any:
        """A copy in which each string that holds a secret is marked.

        With `keys`, so is each map that has a secret in a key.
        """
        if self._is_empty:
            return value
        if type(value) is list:
            return [self.mark(item, keys=keys) for item in value]
        if type(value) is dict:
            if keys and any(self.scrub(key) != key for key in value):
                return conceal(value)
            return {key: self.mark(item, keys=keys) for key, item in value.items()}
        return Secret(value) if isinstance(value, str) and self.scrub(value) != value else value

    def mask(self, value: Any) -> Any:
        """Data that is safe to show: no secret is left, marked or not, in a value or in a key."""
        if self._is_empty:
            return mask(value)
        if type(value) is list:
            return list(map(self.mask, value))
        if type(value) is dict:
            return {self.scrub(key): self.mask(item) for key, item in value.items()}
        return mask(self.mark(value))


class OriginalSecrets(Scrubber):
    """Secrets that are not made of others, such as hidden parameters. Each line of one is secret.

    That is not so for a script with a password in it, whose other lines explain its failures.
    """

    def __init__(self) -> None:
        super().__init__()
        self.whole: set[str] = set()

    def add(self, texts: Iterable[str]) -> None:
        for text in texts:
            if text not in self.whole:
                self.whole.add(text)
                self._add([text, *_lines(text)])


class StackScrubber(Scrubber):
    """All of a root stack's secrets: its `originals`, and the values that are made of them."""

    def __init__(self) -> None:
        super().__init__()
        self.originals = OriginalSecrets()

    @property
    def _is_empty(self) -> bool:
        return super()._is_empty and self.originals._is_empty

    def _found_in(self, text: str) -> set[str]:
        return super()._found_in(text) | self.originals._found_in(text)


def secret_texts(value: Any) -> list[str]:
    """The text of each secret part of a value."""
    if not (secrets := [leaf.value for leaf in leaves(value) if type(leaf) is Secret]):
        return []
    parts = (part for secret in secrets for part in leaves(secret))
    texts = (str(part).strip() for part in parts if part is not None and type(part) is not bool)
    return [text for text in texts if text]


def _lines(text: str) -> Iterator[str]:
    """Each line of a text that has several, and the value in each line that is a setting."""
    lines = text.splitlines()
    for line in map(str.strip, lines) if len(lines) > 1 else ():
        if any(map(str.isalnum, line)):  # a brace alone tells nothing
            yield from (line, " ".join(line.split()))
        if setting := _SETTING.match(line):
            yield setting[1]


def _spellings(text: str) -> Iterator[str]:
    """A secret as it is, and as programs commonly quote it."""
    yield from (text, repr(text)[1:-1], json.dumps(text)[1:-1], text.replace("'", "'\\''"))
    yield quote(text, safe="", errors="replace")
