"""A URL that resizes a group."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Context,
    Problem,
    Range,
    Ready,
    Resize,
    ResourceType,
    Schema,
    prop,
)

_CHANGE, _EXACT, _PERCENT = "change_in_capacity", "exact_capacity", "percent_change_in_capacity"


class ScalingPolicy(ResourceType):
    """Resizes a group whenever it is signalled."""

    class Properties(Schema):
        auto_scaling_group_id: str = prop("The group.", replaces=True)
        scaling_adjustment: float = prop("The number to add, to set, or the percentage to add.")
        adjustment_type: str = prop(
            "What the number means.", constraints=[AllowedValues([_CHANGE, _EXACT, _PERCENT])]
        )
        cooldown: float | None = prop("Seconds in which the group then ignores signals.")
        min_adjustment_step: int | None = prop(
            "The fewest members that a percentage adds or removes.", constraints=[Range(0)]
        )

    attributes: ClassVar = {
        "alarm_url": Attribute("Where an alarm POSTs. It holds its own token.", "string", True),
        "signal_url": Attribute("The same URL.", "string", secret=True),
    }
    virtual = expendable = True

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.has("min_adjustment_step") and props.adjustment_type != _PERCENT:
            message = f"min_adjustment_step is only for the adjustment_type {_PERCENT}"
            yield Problem("min_adjustment_step", message)

    def create(self, ctx: Context, props: Properties) -> Ready:
        ctx.id = ctx.id or ctx.token
        return Ready(dict.fromkeys(self.attributes, ctx.stoker.public_signal_url))

    def adopt(self, ctx: Context, props: Properties) -> Ready:
        ctx.data.clear()
        return self.create(ctx, props)

    def signal(self, ctx: Context, props: Properties, details: Any) -> str | None:
        said = details if isinstance(details, dict) else {}
        if said.get("status") == "resolved":  # Alertmanager
            return "ignored, since the alert is resolved"
        if str(said.get("current", said.get("state", "alarm"))).lower() != "alarm":  # Aodh
            return "ignored, since the alarm is not firing"
        wish = Resize(lambda size: _adjusted(props, size), props.cooldown or None)
        ctx.stoker.resize(props.auto_scaling_group_id, wish)
        return None


def _adjusted(props: ScalingPolicy.Properties, size: int) -> int:
    if props.adjustment_type == _EXACT:
        return int(props.scaling_adjustment)
    if props.adjustment_type == _CHANGE:
        return size + int(props.scaling_adjustment)
    share = min(abs(size * props.scaling_adjustment / 100), 1e9)
    step = max(math.ceil(share) if share < 1 else int(share), props.min_adjustment_step or 0)
    if props.scaling_adjustment == 0:
        return size
    return size + step if props.scaling_adjustment > 0 else size - step
