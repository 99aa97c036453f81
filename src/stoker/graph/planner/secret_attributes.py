"""Which parts of a resource's attributes are secret."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stoker.graph.planner.drift import overlay, pick
from stoker.hot.scrubber import Scrubber
from stoker.hot.values import conceal, marks, same
from stoker.plugin import ResourceType


def mark_attributes(
    kind: ResourceType,
    properties: Mapping[str, Any],
    attributes: Mapping[str, Any],
    told: Iterable[Sequence[str]] = (),
) -> dict[str, Any]:
    """Put the secret marks back on what a type computed from plain values.

    An attribute that repeats a property takes its marks, key by key. A virtual type's other
    attributes are made of its properties, so they are as secret as any of those. A real thing's
    are secret where they hold a secret's text, in a value or in a key.
    """
    marked = dict(attributes)
    secrets = [value for value in properties.values() if marks(value).secret]
    if secrets:
        scrubber = Scrubber()
        scrubber.learn(secrets)
        for name, value in attributes.items():
            repeated = next((secret for secret in secrets if same(secret, value)), None)
            if repeated or kind.virtual:
                marked[name] = repeated or conceal(value)
            else:  # the keys of `show` are the cloud's own words
                marked[name] = scrubber.mark(value, keys=name != "show")
    for name in attributes:
        if secret := name in kind.attributes and kind.attributes[name].secret:
            whole = secret is True or type(marked[name]) is not dict
            found = pick(marked, [name if whole else f"{name}.{secret}"])
            marked = overlay(marked, {path: conceal(value) for path, value in found.items()})
    for path in told:
        marked = _concealed(marked, path)
    return marked


def _concealed(value: Any, path: Sequence[str]) -> Any:
    if not path:
        return conceal(value)
    found = type(value) is dict and path[0] in value
    return value | {path[0]: _concealed(value[path[0]], path[1:])} if found else value
