"""Stoker::DNS::Zone."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from stoker.plugin import (
    Attribute,
    Context,
    CustomConstraint,
    Failure,
    Leases,
    Observed,
    Problem,
    Ready,
    ResourceType,
    Retry,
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
        """With another server it gets another id, so that its records are updated too."""
        seen = self.observe(ctx, props)
        if (props.server, props.port, props.connection) != (old.server, old.port, old.connection):
            ctx.id = f"{_stem(ctx.id or ctx.token)}@{uuid.uuid4().hex[:8]}"
        return Ready(seen.attributes)

    def delete(self, ctx: Context, props: Properties) -> Ready:
        return Ready()


def is_zone(given: Mapping[str, Any] | None) -> bool:
    return bool(given and "name" in given and given.keys() & {"server", "connection"})


def server_of(ctx: Context, reference: str) -> NameServer:
    """Connect with the zone's current settings, since its key may have been changed."""
    given = ctx.stoker.properties_of(reference) or ctx.data.get("zone")
    if given is None or not is_zone(given):
        raise Failure("its zone must be a Stoker::DNS::Zone of this stack: use get_resource")
    server = _server_for(ctx, given)
    if before := ctx.data.get("zone"):
        _note_move(ctx, before, server)
    ctx.data |= {"zone": given, "server": server.identity}
    return server


def lease_of(ctx: Context, identity: str, name: str, kind: str) -> Leases:
    """A link's lease is "ADDRESS OWNER TOKEN". A RecordSet's is its token alone."""
    return ctx.stoker.leases(f"dns {identity} {name} {kind}")


def is_same_zone(reference: str, other: str) -> bool:
    return _stem(reference) == _stem(other)


def _stem(reference: str) -> str:
    return reference.partition("@")[0]


def _note_move(ctx: Context, before: Mapping[str, Any], server: NameServer) -> None:
    """What a resource has made on one server says nothing of the records on another.

    So `ours` is put aside under `former`, and `moved` says that the name must be checked again.
    """
    data = ctx.data
    try:
        was = data.get("server") or _server_for(ctx, before).identity
    except Failure:
        was = ""  # its connection is gone
    if was == server.identity:
        return
    former = data.setdefault("former", {})
    back, is_renamed = former.pop(server.identity, None), server.is_also(was)
    if is_renamed:
        former[was] = {"zone": None, "ours": []}
    else:
        former[was] = {"zone": before, "ours": data.pop("ours", [])}
        data["ours"] = back["ours"] if back else []
        data["moved"] = not data["ours"]


def leave_former_servers(
    ctx: Context, lease: Callable[[str], Leases], remove: Callable[[NameServer, list[str]], None]
) -> None:
    """Remove what it made on servers that its zone has left. One that is gone stops no delete."""
    for identity, left in ctx.data.get("former", {}).items():
        try:
            if left["zone"] and (server := _server_for(ctx, left["zone"])).identity == identity:
                remove(server, left["ours"])
        except (Failure, Retry) as error:
            ctx.stoker.note(f"its records on a former server of the zone are left: {error}")
        lease(identity).give_back()
    ctx.data.pop("former", None)


def _server_for(ctx: Context, given: Mapping[str, Any]) -> NameServer:
    from stoker.providers.dns.updates import NameServer

    own = {key: value for key, value in given.items() if key in ("server", "port", "tsig")}
    return NameServer(ctx, given["name"], settings(ctx, Primary, given.get("connection"), own))
