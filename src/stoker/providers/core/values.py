"""Types that only hold a value, or a place."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Context,
    Problem,
    Ready,
    ResourceType,
    Schema,
    prop,
)

_TYPES = ["string", "number", "comma_delimited_list", "json", "boolean"]


class Value(ResourceType):
    """A value computed once, for other resources to read."""

    class Properties(Schema):
        value: Any = prop("The value.", required=True)
        type: str | None = prop(
            "What it must be. It is checked, and not converted.",
            constraints=[AllowedValues(_TYPES)],
        )

    attributes: ClassVar = {"value": Attribute("The value.")}
    virtual = expendable = True

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.type and props.value is not None and not _fits(props.value, props.type):
            yield Problem("value", f"the value is not of the type {props.type}")

    def predict(self, props: Properties) -> Mapping[str, Any]:
        return {"value": props.value}

    def create(self, ctx: Context, props: Properties) -> Ready:
        ctx.id = ctx.physical_name
        return Ready(self.predict(props))


def _fits(value: Any, kind: str) -> bool:
    match kind, value:
        case "number", str():
            with contextlib.suppress(ValueError):
                return math.isfinite(float(value))
        case "boolean", str():
            return value.lower() in ("true", "false")
        case ("string", str() | int()) | ("number", int() | float()) | ("boolean", bool()):
            return True
        case ("comma_delimited_list", list()) | ("json", dict()):
            return True
    return False


class Placeholder(ResourceType):
    """Does nothing. Map a type to this to switch it off: it takes any property, and every
    attribute is null."""

    virtual = any_property = any_attribute = True

    def create(self, ctx: Context, props: Schema) -> Ready:
        ctx.id = ctx.token
        return Ready()
