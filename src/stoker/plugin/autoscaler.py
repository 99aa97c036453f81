"""An autoscaler: a type that says, at each interval, how many members a group needs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from stoker.plugin.context import Context
from stoker.plugin.outcomes import Ready
from stoker.plugin.resource import Answer, ResourceType


@dataclass(frozen=True)
class Demand:
    metric: float
    size: int
    """How many members it takes. Stoker applies the group's limits."""
    reason: str
    """The metric in words, for the event of a resize."""


class AutoscalerType(ResourceType):
    """Its `Properties` have `group`, what `get_resource` gives for a group, and `scale_in_after`.

    Stoker grows the group at once, and shrinks it when fewer members have been enough for
    `scale_in_after` seconds. An update leaves the group's size alone.
    """

    virtual = expendable = True

    def create(self, ctx: Context, props: Any) -> Ready:
        ctx.id = ctx.id or ctx.token
        return Ready()

    def measure(self, ctx: Context, props: Any) -> Answer[Demand]:
        """Read the metric, and change nothing. It may block. Any error means "no data"."""
        raise NotImplementedError
