"""The relationship `named_in`."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Collection
from typing import ClassVar, Protocol

from stoker.plugin import (
    Attribute,
    Change,
    Context,
    Failure,
    Gone,
    NotReady,
    Observed,
    Ready,
    RelationshipType,
    Schema,
    prop,
)
from stoker.providers.dns.records import A_TTL
from stoker.providers.dns.zone import is_same_zone, lease_of, leave_former_servers, server_of


class Records(Protocol):
    """A zone, wherever it is kept."""

    identity: str

    def full_name(self, text: str) -> str: ...

    def read(self, name: str, kind: str) -> tuple[set[str], int | None]: ...

    def write(
        self, name: str, kind: str, add: Collection[str], remove: Collection[str], ttl: int
    ) -> None: ...


class NamedIn(RelationshipType):
    """From a server, a group, a port or a floating IP to a zone: one A or AAAA record each.

    Several links may share a name, and even a record, which goes with the last of them.
    """

    class Properties(Schema):
        source: str = prop("What is named.", replaces=True)
        target: str = prop("The zone.", replaces=True)
        source_name: str = prop("Its name, or its name in its group.", default="", replaces=True)
        source_address: str | None = prop("Its address.", replaces=True)
        name: str = prop(
            "The name in the zone. With %index% or %name% in it, each member has its own.",
            default="%name%",
            replaces=True,
        )
        ttl: int = prop("Seconds for which an answer may be kept.", default=300, constraints=A_TTL)

    attributes: ClassVar = {"fqdn": Attribute("The name in full, with a dot at the end.", "string")}
    sources, targets = ("server", "port", "floating IP"), ("zone",)

    def zone(self, ctx: Context, props: Properties) -> Records:
        return server_of(ctx, props.target)

    def change(self, name: str, props: Properties, old: Properties) -> Change:
        if name == "target" and is_same_zone(props.target, old.target):
            return Change.HARMLESS
        if name == "source_name" and _host_name(props) == _host_name(old):
            return Change.HARMLESS
        return super().change(name, props, old)

    def create(self, ctx: Context, props: Properties) -> Ready | NotReady:
        if ctx.id is None:
            _refuse_others(ctx, *self._record(ctx, props)[:3])
            ctx.id = ctx.token
            ctx.data.pop("moved", None)
            return NotReady(0)
        return self.update(ctx, props, props)

    def find(self, ctx: Context, props: Properties) -> None:
        return None  # its id is stored before its record is added

    def observe(self, ctx: Context, props: Properties) -> Observed | Gone:
        zone, name, kind, address = self._record(ctx, props)
        real, ttl = zone.read(name, kind)
        return Observed({"fqdn": name}, {"ttl": ttl}) if address in real else Gone()

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready | NotReady:
        before = old.as_dict()
        if [name for name, v in props.as_dict().items() if v != before.get(name)] == [
            "source_name"
        ]:
            return Ready()  # its source has moved, and the record is the same
        zone, name, kind, address = self._record(ctx, props)
        if ctx.data.get("moved"):
            _refuse_others(ctx, zone, name, kind)
            del ctx.data["moved"]
        lease_of(ctx, zone.identity, name, kind).take([f"{address} {_owner(ctx)} {ctx.token}"])
        zone.write(name, kind, [address], (), props.ttl)
        return Ready({"fqdn": name})

    def delete(self, ctx: Context, props: Properties) -> Ready | NotReady:
        zone, name, kind, address = self._record(ctx, props)

        def remove(zone: Records, _: object = None) -> None:
            _remove(ctx, zone, name, kind, address, props.ttl)

        remove(zone)
        leave_former_servers(ctx, lambda identity: lease_of(ctx, identity, name, kind), remove)
        return Ready()

    def adopt(self, ctx: Context, props: Properties) -> Ready | NotReady:
        """Create the link, which may share records with this project's abandoned links."""
        if not ctx.progress.get("began"):
            ctx.id, ctx.data, ctx.progress["began"] = None, {}, True
        return self.create(ctx, props)

    def _record(self, ctx: Context, props: Properties) -> tuple[Records, str, str, str]:
        try:
            address = ipaddress.ip_address(props.source_address or "")
        except ValueError:
            raise Failure(f"{props.source_name or props.source} has no address to name") from None
        if "*" in props.name or "\\" in props.name:
            raise Failure(f'"{props.name}" is not the name of a host')
        zone = self.zone(ctx, props)
        name = zone.full_name(_host_name(props))
        return zone, name, "A" if address.version == 4 else "AAAA", str(address)


def _host_name(props: NamedIn.Properties) -> str:
    index = next(iter(re.findall(r"\d+", props.source_name)), props.source_name)
    label = re.sub(r"[^A-Za-z0-9-]", "-", props.source_name)
    return props.name.replace("%index%", index).replace("%name%", label)


def _owner(ctx: Context) -> str:
    return ctx.project.encode().hex()


def _refuse_others(ctx: Context, zone: Records, name: str, kind: str) -> None:
    share = lease_of(ctx, zone.identity, name, kind)
    # A record is leased before it is added and until it is removed, so one of these has it.
    before, real, after = share.holders(), zone.read(name, kind)[0], share.holders()
    held = [value.split() for value in (*before, *after)]
    ours = {words[0] for words in held if words[1:2] == [_owner(ctx)]}
    living = [value.split() for value in share.holders(living=True)]
    if real - ours or any(words[1:2] != [_owner(ctx)] for words in living):
        raise Failure(
            f"{name} has records that are not this project's links, and they are left alone"
        )


def _remove(ctx: Context, zone: Records, name: str, kind: str, address: str, ttl: int) -> None:
    share = lease_of(ctx, zone.identity, name, kind)

    def is_shared() -> bool:
        holders = share.holders(living=True).items()
        return any(token != ctx.token and value.split()[0] == address for value, token in holders)

    if ctx.token not in share.holders().values():
        return
    if not (others := is_shared()):
        zone.write(name, kind, (), [address], ttl)
    share.give_back()
    if others and not is_shared():
        zone.write(name, kind, (), [address], ttl)  # they went at the same moment
