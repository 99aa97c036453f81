"""Octavia's L7 policies and rules."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Problem,
    Range,
    ResourceType,
    Sibling,
    Siblings,
    prop,
)
from stoker.providers.schemas.balancing import PREFIXES, Named, Switchable
from stoker.providers.schemas.ordering import meaning
from stoker.providers.schemas.references import an_id

_TARGETS = {"redirect_pool": "REDIRECT_TO_POOL", "redirect_url": "REDIRECT_TO_URL"}
_PARTS = ["HOST_NAME", "PATH", "FILE_TYPE", "HEADER", "COOKIE"]
_COMPARISONS = ["REGEX", "STARTS_WITH", "ENDS_WITH", "CONTAINS", "EQUAL_TO"]


class L7Policy(ResourceType):
    """What a listener does with the requests that match all of the policy's rules."""

    class Properties(Named):
        action: str = prop(
            "What it does.", constraints=[AllowedValues(["REJECT", *_TARGETS.values()])]
        )
        redirect_pool: str | None = an_id("The pool that serves them.", "octavia.pool")
        redirect_url: str | None = prop("Where they are sent.")
        position: float | None = prop(
            "Its place among the listener's policies; by default the last.", constraints=[Range(1)]
        )
        listener: str = an_id("The listener.", "octavia.listener", replaces=True)

    carries_traffic = True
    attributes: ClassVar = {"rules": Attribute("Its rules.", "list")}

    def check(self, props: Properties) -> Iterator[Problem]:
        for name, action in _TARGETS.items():
            if props.has(name) and props.action != action:
                yield Problem(name, f"{name} is only for the action {action}")
            elif props.action == action and not props.has(name):
                yield Problem("action", f"{action} needs {name}")

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        """Octavia puts a policy last if its position is past the end, so they are made in order."""
        others = (each for prefix in PREFIXES for each in siblings.of_type(f"{prefix}L7Policy"))
        return [
            other.name
            for other in others
            if meaning(me, "listener") & meaning(other, "listener")
            and 0 < _position(other) < _position(me)
        ]


def _position(policy: Sibling) -> float:
    try:
        return float(policy.value("position"))
    except (TypeError, ValueError):
        return 0


class L7Rule(ResourceType):
    """One condition of an L7 policy."""

    class Properties(Switchable):
        l7policy: str = an_id("The policy.", "octavia.l7policy", replaces=True)
        type: str = prop("The part of the request.", constraints=[AllowedValues(_PARTS)])
        compare_type: str = prop("How it is compared.", constraints=[AllowedValues(_COMPARISONS)])
        invert: bool = prop("Whether it matches when the comparison fails.", default=False)
        key: str | None = prop("The name of the header or the cookie.")
        value: str = prop("What it is compared with.")

    expendable = True

    def check(self, props: Properties) -> Iterator[Problem]:
        if not props.has("key") and props.type in ("HEADER", "COOKIE"):
            yield Problem("type", f"{props.type} needs key")
