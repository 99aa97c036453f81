"""Escaping secrets, so that Hiera takes no `%{...}` in one for an interpolation.

Hiera interpolates a value, and also what a `%{lookup(...)}` or a `%{facts...}` in it gives. Each
time undoes one escape. So such an expression is pointed at a copy of what it reads, in which
secrets are escaped as often as they will be interpolated.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

_OPENING, _ESCAPED = "%{", "%{literal('%')}{"
_EXPRESSION = re.compile(r"%\{(?=([^}]{0,1000}\}?))")
_READ = re.compile(
    r"""\s*(?:(?P<function>lookup|hiera|alias|scope)\((?P<quote>["']))?"""
    r"""(?:(?:::)?facts\.)?(?P<root>[^."'\s(){}]+)"""
    r"""(?P<rest>(?:\.[^}]*)?(?(function)(?P=quote)\))\s*\})"""
)
_DEEPEST = 10
_Path = tuple[str | int, ...]


def with_secrets_as_text(
    layers: Sequence[Mapping[str, Any]],
    facts: Mapping[str, Any],
    is_secret: Callable[..., bool],
    secrets: Collection[str],
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """The layers and facts to compile with. They are as given if no secret needs an escape.

    `is_secret` takes a property and a path, and says whether that text holds a secret.
    """
    escaped = _Escaper(layers, facts, is_secret, secrets)
    return escaped.layers, escaped.facts


class _Escaper:
    def __init__(
        self,
        layers: Sequence[Mapping[str, Any]],
        facts: Mapping[str, Any],
        is_secret: Callable[..., bool],
        secrets: Collection[str],
    ) -> None:
        self._given_layers, self._given_facts = layers, facts
        self._is_secret, self._secrets = is_secret, secrets
        self._escapes = 0
        self._copies: dict[tuple[bool, str, int], str] = {}
        self.layers: list[dict[str, Any]] = [{} for _ in layers]
        self.facts = dict(facts)
        for index, layer in enumerate(layers):
            for key, value in layer.items():
                self.layers[index][key] = self._value(value, ("hieradata", index, key), 1)

    def _value(self, value: Any, path: _Path, times: int) -> Any:
        """A value that Hiera will interpolate so many times."""
        if isinstance(value, list):
            return [self._value(item, (*path, at), times) for at, item in enumerate(value)]
        if isinstance(value, dict):
            return {
                self._text(key, path, times): self._value(item, (*path, key), times)
                for key, item in value.items()
            }
        return self._text(value, path, times) if isinstance(value, str) else value

    def _text(self, text: str, path: _Path, times: int) -> str:
        pieces, done = [], 0
        for found in _EXPRESSION.finditer(text):
            if found.start() < done:
                continue
            pieces.append(text[done : found.start()])
            opening, done = _OPENING, found.end()
            if self._is_secret(*path) and self._is_of_a_secret(text, found):
                self._escapes += 1
                for _ in range(times):
                    opening = opening.replace(_OPENING, _ESCAPED)
            elif read := _READ.fullmatch(found[1]):
                opening, done = opening + self._redirected(read, times), found.end(1)
            pieces.append(opening)
        return "".join(pieces) + text[done:]

    def _is_of_a_secret(self, text: str, found: re.Match[str]) -> bool:
        """The rest of a text that holds a secret is the template's, and is interpolated."""
        at, expression = found.start(), (_OPENING + found[1]).lower()
        return any(
            expression in secret.lower()  # a function may have taken only a part of it
            or secret in text[max(0, at - len(secret) + 1) : at + 1 + len(secret)]
            for secret in self._secrets
        )

    def _redirected(self, read: re.Match[str], times: int) -> str:
        is_fact = read["function"] in (None, "scope")
        root = read["root"].removeprefix("::") if is_fact else read["root"]
        again = not is_fact and read["function"] != "alias"  # a fact's own read is no interpolation
        copy = self._copy(is_fact, root, times + again)
        return read[0][: read.start("root")] + copy + read["rest"] if copy else read[0]

    def _copy(self, is_fact: bool, key: str, times: int) -> str:
        """The name of a key's copy, if it needs one. Hiera itself reports a cycle."""
        if (is_fact, key, times) in self._copies or times > _DEEPEST:
            if name := self._copies.get((is_fact, key, times), ""):
                self._escapes += 1
            return name
        self._copies[is_fact, key, times], before = "", self._escapes
        name = f"stoker_escaped_{len(self._copies)}"
        sources: list[tuple[Mapping[str, Any], dict[str, Any], _Path]]
        if is_fact:
            sources = [(self._given_facts, self.facts, ("facts", key))]
        else:
            pairs = enumerate(zip(self._given_layers, self.layers, strict=True))
            sources = [(given, made, ("hieradata", at, key)) for at, (given, made) in pairs]
        copies = [
            (made, self._value(given[key], path, times))
            for given, made, path in sources
            if key in given
        ]
        if self._escapes == before:
            return ""
        for made, value in copies:
            made[name] = value
        self._copies[is_fact, key, times] = name
        return name
