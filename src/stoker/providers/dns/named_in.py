"""The relationship `named_in`."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Collection
from typing import ClassVar, Protocol

from stoker.plugin import (
    Attribute,
    Context,
    Failure,
    Gone,
    Leases,
    NotReady,
    Observed,
    Ready,
    RelationshipType,
    Schema,
    prop,
)
from stoker.providers.dns.records import A_TTL
from stoker.providers.dns.zone import server_of


class Records(Protocol):
    """A zone, wherever it is kept."""

    identity: str

    def full_name(self, text: str) -> str: ...

    def read(self, name: str, kind: str) -> tuple[set[str], int | None]: ...

    def write(
        self,
        name: str,
        kind: str,
        add: Collection[str],
        remove: Collection[str],
        ttl: int,
        *,
        fresh: bool = False,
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

    def create(self, ctx: Context, props: Properties) -> Ready | NotReady:
        zone, name, kind, _ = self._record(ctx, props)
        share = _share(ctx, zone, name, kind)
        if ctx.id is None:
            # A record is leased before it is added and until it is removed, so one of these has it.
            before, real, after = share.holders(), zone.read(name, kind)[0], share.holders()
            held = [value.split() for value in (*before, *after)]
            ours = {words[0] for words in held if words[1:2] == [_owner(ctx)]}
            living = [value.split() for value in share.holders(living=True)]
            if real - ours or any(words[1:2] != [_owner(ctx)] for words in living):
                raise Failure(
                    f"{name} has records that are not this project's links, and they are left alone"
                )
            ctx.id = ctx.token
            return NotReady(0)
        return self.update(ctx, props, props)

    def find(self, ctx: Context, props: Properties) -> None:
        return None  # its id is stored before its record is added

    def observe(self, ctx: Context, props: Properties) -> Observed | Gone:
        zone, name, kind, address = self._record(ctx, props)
        real, ttl = zone.read(name, kind)
        return Observed({"fqdn": name}, {"ttl": ttl}) if address in real else Gone()

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready | NotReady:
        zone, name, kind, address = self._record(ctx, props)
        _share(ctx, zone, name, kind).take([f"{address} {_owner(ctx)} {ctx.token}"])
        zone.write(name, kind, [address], (), props.ttl)
        return Ready({"fqdn": name})

    def delete(self, ctx: Context, props: Properties) -> Ready | NotReady:
        zone, name, kind, address = self._record(ctx, props)
        share = _share(ctx, zone, name, kind)

        def is_shared() -> bool:
            holders = share.holders(living=True).items()
            return any(
                token != ctx.token and value.split()[0] == address for value, token in holders
            )

        others = is_shared()
        if not others and ctx.token in share.holders().values():
            zone.write(name, kind, (), [address], props.ttl)
        share.give_back()
        if others and not is_shared():
            zone.write(name, kind, (), [address], props.ttl)  # they went at the same moment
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
        index = next(iter(re.findall(r"\d+", props.source_name)), props.source_name)
        label = re.sub(r"[^A-Za-z0-9-]", "-", props.source_name)
        zone = self.zone(ctx, props)
        name = zone.full_name(props.name.replace("%index%", index).replace("%name%", label))
        return zone, name, "A" if address.version == 4 else "AAAA", str(address)


def _owner(ctx: Context) -> str:
    return ctx.project.encode().hex()


def _share(ctx: Context, zone: Records, name: str, kind: str) -> Leases:
    """A link's lease is "ADDRESS OWNER TOKEN". A RecordSet's is its token alone."""
    return ctx.stoker.leases(f"dns {zone.identity} {name} {kind}")
