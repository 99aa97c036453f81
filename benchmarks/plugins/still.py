"""A real type, as far as the engine can tell, whose calls cost nothing."""

from typing import ClassVar

from stoker.plugin import Attribute, Observed, Ready, ResourceType, Schema, prop


class Still(ResourceType):
    class Properties(Schema):
        size: int = prop("Never drifts.")

    attributes: ClassVar = {"address": Attribute("Never changes.")}

    def create(self, ctx, props):
        ctx.id = ctx.token
        return Ready({"address": "192.0.2.1"})

    def update(self, ctx, props, old):
        return Ready({"address": "192.0.2.1"})

    def delete(self, ctx, props):
        return Ready()

    def observe(self, ctx, props):
        return Observed({"address": "192.0.2.1"}, {"size": props.size})


TYPES = {"Bench::Still": Still}
