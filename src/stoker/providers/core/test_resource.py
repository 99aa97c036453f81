"""A resource that waits, fails or is replaced on request, for trying templates and clients."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from stoker.plugin import (
    Attribute,
    Change,
    Context,
    CustomConstraint,
    NotReady,
    Problem,
    Ready,
    ResourceType,
    Schema,
    prop,
)

_FOR_EVER = 3600.0
_LOAD_TESTING = ("constraint_prop_secs", "attr_wait_secs", "client_name", "entity_name")


class ActionWaits(Schema):
    create: float | None = prop("Seconds that a create takes.")
    update: float | None = prop("Seconds that an update takes.")
    delete: float | None = prop("Seconds that a delete takes.")


class TestResource(ResourceType):
    """Makes nothing, and waits, fails or is replaced as its properties say."""

    class Properties(Schema):
        value: str = prop("What the attribute output gives.", default="test_string")
        update_replace_value: str | None = prop("A change of this replaces it.", replaces=True)
        update_replace: bool = prop("Whether a change of value replaces it.", default=False)
        fail: bool = prop("Whether its create and update fail.", default=False)
        wait_secs: float = prop("Seconds that each action takes; -1 is for ever.", default=0)
        action_wait_secs: ActionWaits | None = prop("Overrides wait_secs, action by action.")
        constraint_prop_secs: float = prop(
            "Has no effect.", default=0, constraints=[CustomConstraint("test_constr")]
        )
        attr_wait_secs: float = prop("Has no effect.", default=0)
        client_name: str = prop("Has no effect.", default="")
        entity_name: str = prop("Has no effect.", default="")

    attributes: ClassVar = {"output": Attribute("The property value.")}
    virtual = True

    def check(self, props: Properties) -> Iterator[Problem]:
        for name in filter(props.has, _LOAD_TESTING):
            yield Problem(name, f"{name} puts load on Heat, and has no effect here", warning=True)

    def predict(self, props: Properties) -> Mapping[str, Any]:
        return {"output": props.value}

    def change(self, name: str, props: Properties, old: Properties) -> Change:
        if name == "value" and props.update_replace:
            return Change.REPLACING
        return super().change(name, props, old)

    def create(self, ctx: Context, props: Properties) -> Ready | NotReady:
        if not props.fail:
            ctx.id = ctx.physical_name
        return _waiting("create", ctx, props) or self._finish(ctx, props)

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready | NotReady:
        waiting = _waiting("update", ctx, props) if props.value != old.value else None
        return waiting or self._finish(ctx, props)

    def delete(self, ctx: Context, props: Properties) -> Ready | NotReady:
        return _waiting("delete", ctx, props) or Ready()

    def _finish(self, ctx: Context, props: Properties) -> Ready:
        if props.fail:
            raise ValueError(f"Test Resource failed {ctx.name}")  # clients match the class too
        return Ready(self.predict(props))


def _waiting(action: str, ctx: Context, props: TestResource.Properties) -> NotReady | None:
    seconds = getattr(props.action_wait_secs, action, None)
    seconds = props.wait_secs if seconds is None else seconds
    if seconds < 0:
        return NotReady(_FOR_EVER)
    return NotReady(seconds - ctx.elapsed) if ctx.elapsed < seconds else None
