"""A pause in the order of things."""

from __future__ import annotations

import random

from stoker.plugin import AllowedValues, Context, NotReady, Range, Ready, ResourceType, Schema, prop


class Delay(ResourceType):
    """Takes a while, so that what depends on it starts later."""

    class Properties(Schema):
        min_wait: float = prop("Seconds to wait, at least.", default=0, constraints=[Range(0)])
        max_jitter: float = prop(
            "The most to add at random, in multiples of jitter_multiplier.",
            default=0,
            constraints=[Range(0)],
        )
        jitter_multiplier: float = prop(
            "Seconds in one unit of max_jitter.", default=1.0, constraints=[Range(0)]
        )
        actions: list[str] = prop(
            "The actions that wait.",
            default=["CREATE"],
            constraints=[AllowedValues(["CREATE", "DELETE", "SUSPEND", "RESUME"])],
        )

    virtual = expendable = True

    def create(self, ctx: Context, props: Properties) -> Ready | NotReady:
        ctx.id = ctx.physical_name
        return _wait("CREATE", ctx, props)

    def delete(self, ctx: Context, props: Properties) -> Ready | NotReady:
        return _wait("DELETE", ctx, props)

    def suspend(self, ctx: Context, props: Properties) -> Ready | NotReady:
        return _wait("SUSPEND", ctx, props)

    def resume(self, ctx: Context, props: Properties) -> Ready | NotReady:
        return _wait("RESUME", ctx, props)


def _wait(action: str, ctx: Context, props: Delay.Properties) -> Ready | NotReady:
    if action not in props.actions:
        return Ready()
    jitter = (
        props.max_jitter
        * props.jitter_multiplier
        * ctx.progress.setdefault("draw", random.random())
    )
    left = props.min_wait + jitter - ctx.elapsed
    return NotReady(left) if left > 0 else Ready()
