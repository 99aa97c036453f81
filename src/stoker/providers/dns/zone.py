"""Stoker::DNS::Zone."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from stoker.plugin import (
    Attribute,
    Context,
    CustomConstraint,
    Failure,
    Observed,
    Problem,
    Ready,
    ResourceType,
    prop,
)
from stoker.providers.dns.primary import Primary
from stoker.providers.outside.connections import connection_property, one_way, settings

if TYPE_CHECKING:
    from stoker.providers.dns.updates import NameServer


class Zone(ResourceType):
    """A zone that exists already. Stoker never makes or deletes the zone itself."""

    class Properties(Primary):
        name: str = prop(
            "The zone's name.", constraints=[CustomConstraint("dns_name")], replaces=True
        )
        connection: str | None = connection_property()

    attributes: ClassVar = {"name": Attribute("Its name, with a dot at the end.", "string")}
    role, expendable, connects = "zone", True, True

    def check(self, props: Properties) -> Iterator[Problem]:
        return one_way(props, "server", "port", "tsig")

    def predict(self, props: Properties) -> Mapping[str, Any]:
        return {"name": props.name.lower().removesuffix(".") + "."}

    def create(self, ctx: Context, props: Properties) -> Ready:
        _server_for(ctx, props.as_dict()).confirm()
        ctx.id = ctx.token
        return Ready(self.predict(props))

    def find(self, ctx: Context, props: Properties) -> None:
        return None

    def observe(self, ctx: Context, props: Properties) -> Observed:
        _server_for(ctx, props.as_dict()).confirm()
        return Observed(self.predict(props))

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready:
        return Ready(self.observe(ctx, props).attributes)

    def delete(self, ctx: Context, props: Properties) -> Ready:
        return Ready()


def is_zone(given: Mapping[str, Any] | None) -> bool:
    return bool(given and "name" in given and given.keys() & {"server", "connection"})


def server_of(ctx: Context, reference: str) -> NameServer:
    """Connect with the zone's current settings, since its key may have been changed."""
    given = ctx.stoker.properties_of(reference) or ctx.data.get("zone")
    if given is None or not is_zone(given):
        raise Failure("its zone must be a Stoker::DNS::Zone of this stack: use get_resource")
    ctx.data["zone"] = given
    return _server_for(ctx, given)


def _server_for(ctx: Context, given: Mapping[str, Any]) -> NameServer:
    from stoker.providers.dns.updates import NameServer

    own = {key: value for key, value in given.items() if key in ("server", "port", "tsig")}
    return NameServer(ctx, given["name"], settings(ctx, Primary, given.get("connection"), own))
