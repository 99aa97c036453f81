"""A type that is another spelling of one of a cloud's own."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

from stoker.plugin import (
    Context,
    Failure,
    Observed,
    Problem,
    Ready,
    ResourceType,
    Schema,
    declared_properties,
    prop,
)

Values = dict[str, Any]

_REFUSED = "Refused, as in Heat."
_ACTIONS = (
    *("create", "find", "find_twins", "may_have_made", "observe", "update", "delete", "adopt"),
    *("release", "restore", "suspend", "resume", "restart", "repair", "log"),
    *("snapshot", "verify_snapshot", "delete_snapshot"),
)


def not_in_heat() -> Any:
    """A property of CloudFormation's that Heat declares, and does not implement."""
    return prop(_REFUSED)


def unimplemented(props: Schema, inside: str = "") -> Iterator[Problem]:
    for name, rule in declared_properties(type(props)).items():
        if rule.description == _REFUSED and props.has(name):
            yield Problem(inside + name, f"Property {name} not implemented yet")


class Layer(ResourceType):
    """A cloud subclasses a layer and sets `inner`, whose actions the subclass then has."""

    inner: ClassVar[ResourceType]
    spellings: ClassVar[Mapping[str, str]] = {}
    """The properties that are only renamed, each with its name in `inner`."""

    def __init_subclass__(cls) -> None:
        if "inner" not in vars(cls):
            return
        cls.has_parts = cls.inner.has_parts
        for name in _ACTIONS:
            if getattr(type(cls.inner), name) is not getattr(ResourceType, name):
                setattr(cls, name, _passed_on(name))

    def inward(self, values: Values) -> Values:
        """The properties of `inner`, from those of the layer that are set."""
        return {to: values[name] for name, to in self.spellings.items() if name in values}

    def outward(self, seen: Values, values: Values) -> Values:
        """The layer's real properties, from those that `inner` has seen."""
        schema = declared_properties(self.Properties)
        changeable = ((n, to) for n, to in self.spellings.items() if not schema[n].replaces)
        return {name: seen[to] for name, to in changeable if to in seen}

    def attributes_from(self, inner: Mapping[str, Any]) -> Values:
        return {"show": inner["show"]} if "show" in inner else {}

    def check(self, props: Any) -> Iterator[Problem]:
        try:
            problems = list(self.inner.check(self.translated(_given(props))))
        except Failure as error:
            yield Problem("", str(error))
            return
        names = {to: name for name, to in self.spellings.items()}
        for each in (p for p in problems if p.property != "admin_user"):
            yield dataclasses.replace(each, property=names.get(each.property, ""))

    def snapshot_refusal(self, props: Any, *, final: bool) -> str | None:
        with contextlib.suppress(Failure):  # which `check` reports
            return self.inner.snapshot_refusal(self.translated(_given(props)), final=final)
        return None

    def translated(self, values: Values) -> Any:
        given = {key: value for key, value in self.inward(values).items() if value is not None}
        try:
            return self.inner.Properties.of(**given)
        except ValueError as error:
            raise Failure(str(error)) from None


def _given(props: Schema) -> Values:
    return {name: value for name, value in props.as_dict().items() if value is not None}


def _passed_on(name: str) -> Callable[..., Any]:
    def action(self: Layer, ctx: Context, *more: Any) -> Any:
        given = (self.translated(_given(e)) if isinstance(e, Schema) else e for e in more)
        answer = getattr(self.inner, name)(ctx, *given)
        if isinstance(answer, Observed):
            seen = self.outward(dict(answer.properties), _given(more[0]))
            answer = dataclasses.replace(answer, properties=seen)
        if isinstance(answer, Ready | Observed):
            return dataclasses.replace(answer, attributes=self.attributes_from(answer.attributes))
        return answer

    return action
