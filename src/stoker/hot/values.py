"""Template values: JSON data, any part of which may be secret or not known yet."""

from __future__ import annotations

import enum
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from stoker.hot import limits

MASK = "******"


class Unknown(enum.Enum):
    """A value that exists only once something has been created."""

    VALUE = "unknown"
    NEW_ID = "new"
    """The id of a resource that will be created, so certain to differ from any stored value."""
    PENDING = "pending"
    """A value that a peer has yet to give. It is known once more of the graph is walked."""


UNKNOWN = Unknown.VALUE


@dataclass(frozen=True, slots=True, repr=False)
class Secret:
    """A value that must not be shown. It holds plain data, with no marks inside."""

    value: Any
    open_keys: bool = field(default=False, compare=False)
    """It is a hidden parameter or a part of one, whose keys are not made of any secret."""

    def __repr__(self) -> str:
        return MASK


class Marks(NamedTuple):
    secret: bool
    unknown: bool


_UNMARKED = Marks(False, False)


def marks(value: Any) -> Marks:
    """Which marks a value holds. Raises TooLarge past the limits on a value.

    Values share parts, so a small template can describe a huge one. This walk is bounded, and
    must come before any that is not.
    """
    if value is None or (type(value) is str and len(value) <= limits.VALUE_CHARACTERS):
        return _UNMARKED
    secret = unknown = False
    items = characters = 0
    level = [value]
    for _ in range(limits.VALUE_DEPTH + 1):
        below: list[Any] = []
        for item in level:
            if (kind := type(item)) is Secret:
                secret, item, kind = True, item.value, type(item.value)
            if kind is str:
                characters += len(item)
            elif kind is dict or kind is list:
                items += len(item)
                if items > limits.VALUE_ITEMS:
                    raise limits.TooLarge(f"the value has over {limits.VALUE_ITEMS:,} items")
                if kind is dict:
                    characters += sum(map(len, item))
                below.extend(item.values() if kind is dict else item)
            elif kind is Unknown:
                unknown = True
        if characters > limits.VALUE_CHARACTERS:
            check_length(characters)
        if not below:
            return Marks(secret, unknown) if secret or unknown else _UNMARKED
        level = below
    raise limits.TooLarge(f"the value is nested over {limits.VALUE_DEPTH} levels deep")


def check_length(characters: int) -> None:
    if characters > limits.VALUE_CHARACTERS:
        raise limits.TooLarge(f"the value has over {limits.VALUE_CHARACTERS:,} characters")


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of a value with everything that is not a map or a list passed through `change`."""
    if type(value) is dict:
        return {key: map_leaves(item, change) for key, item in value.items()}
    if type(value) is list:
        return [map_leaves(item, change) for item in value]
    return change(value)


def leaves(value: Any) -> Iterator[Any]:
    if type(value) is dict or type(value) is list:
        for item in value.values() if type(value) is dict else value:
            yield from leaves(item)
    else:
        yield value


def unwrap(value: Any) -> Any:
    """Remove the outermost secret mark, if there is one."""
    return value.value if type(value) is Secret else value


def reveal(value: Any) -> Any:
    """A copy with no secret marks."""
    kind = type(value)
    if kind is dict:
        return {key: reveal(item) for key, item in value.items()}
    if kind is list:
        return [reveal(item) for item in value]
    return reveal(value.value) if kind is Secret else value


def conceal(value: Any) -> Any:
    """Mark a value as secret as a whole. An unknown value is left as it is."""
    if value is None or type(value) is Secret:
        return value
    found = marks(value)
    if found.unknown:
        return value if type(value) is Unknown else UNKNOWN
    return Secret(reveal(value) if found.secret else value)


def joined(values: Sequence[Any], separator: str) -> Any:
    """One text of the values that are not null. It is unknown or secret if one of them is."""
    given = [each for each in values if each is not None]
    if unknown := {leaf for leaf in leaves(given) if type(leaf) is Unknown}:
        return Unknown.PENDING if Unknown.PENDING in unknown else UNKNOWN
    text = separator.join(map(str, reveal(given))) or None
    return conceal(text) if marks(given).secret else text


def mask(value: Any) -> Any:
    """Plain data that is safe to show."""

    def hide(leaf: Any) -> Any:
        if type(leaf) is Secret:
            return MASK
        return "(known later)" if type(leaf) is Unknown else leaf

    return map_leaves(value, hide)


def show(value: Any, width: int = 80) -> str:
    """A short, safe rendering for a message."""
    marks(value)
    text = json.dumps(mask(value), ensure_ascii=False)
    return text if len(text) <= width else text[: width - 3] + "..."


def kind_of(value: Any) -> str:
    """A value's type, in the words of a message."""
    names = {dict: "a map", list: "a list", str: "a string", bool: "a boolean", type(None): "null"}
    return names.get(type(unwrap(value)), "a number")


def same(one: Any, other: Any) -> bool:
    """Equality that ignores secret marks, and in which `true` is not 1."""
    if type(one) is str and type(other) is str:
        return one == other
    one, other = unwrap(one), unwrap(other)
    if one is other:
        return True
    if type(one) is dict and type(other) is dict:
        return one.keys() == other.keys() and all(map(same, one.values(), map(other.get, one)))
    if type(one) is list and type(other) is list:
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and (type(one) is bool) == (type(other) is bool)


def select(value: Any, path: list[Any], *, missing: Any = None, text_index: bool = False) -> Any:
    """Follow keys and indexes into a value. With `text_index`, "0" indexes a list too."""
    secret, open_keys = False, type(value) is Secret and value.open_keys
    for step in path:
        secret = secret or type(value) is Secret or type(step) is Secret
        value, step = unwrap(value), unwrap(step)
        if type(value) is Unknown or type(step) is Unknown:
            return UNKNOWN
        try:
            if text_index and isinstance(step, str) and not isinstance(value, dict):
                step = int(step)
            value = value[step]
        except (LookupError, TypeError, ValueError):
            return missing
    if open_keys and type(unwrap(value)) is dict:
        return Secret(unwrap(value), open_keys=True)
    return conceal(value) if secret else value


def has_secret_keys(value: Any) -> bool:
    """Whether what is made of this map's keys must be secret as a whole."""
    return type(value) is Secret and type(value.value) is dict and not value.open_keys


def identical(one: Any, other: Any) -> bool:
    """Whether two values are equal, and are secret in the same places."""
    return bool(one == other) and _same_booleans(one, other)


def _same_booleans(one: Any, other: Any) -> bool:
    """Of two equal values, whether `true` in one is never 1 in the other."""
    if one is other or type(one) is str:
        return True
    if type(one) is dict:
        return all(map(_same_booleans, one.values(), map(other.get, one)))
    return all(map(_same_booleans, one, other)) if type(one) is list else same(one, other)


def paths_to_secrets(value: Any) -> list[tuple[Any, ...]]:
    if type(value) is dict:
        return [(key, *path) for key, item in value.items() for path in paths_to_secrets(item)]
    return [()] if marks(value).secret else []


def paths_to(value: Any, leaf: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    if value is leaf:
        yield path
    elif type(value) is dict or type(value) is list:
        for key, item in value.items() if type(value) is dict else enumerate(value):
            yield from paths_to(item, leaf, (*path, key))


def key_text(key: Any) -> str:
    """A map's key as JSON writes it. Heat sends all data through JSON, so its keys are text."""
    return key if isinstance(key, str) else json.dumps(key)
