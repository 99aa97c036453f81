"""Stoker::DNS::RecordSet."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Change,
    Context,
    Failure,
    Leases,
    NotReady,
    Observed,
    Problem,
    Range,
    Ready,
    ResourceType,
    Schema,
    prop,
)
from stoker.providers.dns.zone import is_same_zone, lease_of, leave_former_servers, server_of

if TYPE_CHECKING:
    from stoker.providers.dns.updates import NameServer

_TYPES = "A AAAA CAA CERT CNAME DS HTTPS MX NAPTR NS PTR SPF SRV SSHFP SVCB TLSA TXT URI"
A_TTL = [Range(0, 2**31 - 1)]


class RecordSet(ResourceType):
    """The records of one name and type. Any that someone else adds to them are left alone."""

    class Properties(Schema):
        zone: str = prop("A Stoker::DNS::Zone.", replaces=True)
        name: str = prop(
            'The name in the zone, "@" for the zone\'s own, or in full with a dot at the end.',
            replaces=True,
        )
        type: str = prop(
            "The records' type.", constraints=[AllowedValues(_TYPES.split())], replaces=True
        )
        records: list[str] = prop("The data of each, as in a zone file.")
        ttl: int = prop("Seconds for which an answer may be kept.", default=300, constraints=A_TTL)

    attributes: ClassVar = {"fqdn": Attribute("The name in full, with a dot at the end.", "string")}
    expendable = True

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.type == "CNAME" and len(props.records) > 1:
            yield Problem("records", "a name has at most one CNAME")

    def create(self, ctx: Context, props: Properties) -> Ready | NotReady:
        return self.update(ctx, props, props)

    def find(self, ctx: Context, props: Properties) -> None:
        return None  # its id is stored before any record is added

    def observe(self, ctx: Context, props: Properties) -> Observed:
        server = server_of(ctx, props.zone)
        name = server.full_name(props.name)
        real, ttl = server.read(name, props.type)
        present = [each for each in props.records if server.spelling(props.type, each) in real]
        return Observed({"fqdn": name}, {"records": present, **({"ttl": ttl} if present else {})})

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready | NotReady:
        from stoker.providers.dns.updates import Taken

        server, kind = server_of(ctx, props.zone), props.type
        name = server.full_name(props.name)
        desired = {server.spelling(kind, each) for each in props.records}
        real, ours = server.read(name, kind)[0], set(ctx.data.get("ours", ()))
        if real - ours and (ctx.id is None or ctx.data.get("moved") or kind == "CNAME"):
            raise Failure(f"{name} has records that Stoker did not make, and they are left alone")
        claim = lease_of(ctx, server.identity, name, kind)
        if not claim.take([ctx.token]) or len(claim.holders(living=True)) > 1:
            claim.give_back()
            raise Failure(f"the {kind} records of {name} are another resource's")
        if ctx.id is None or desired - real - ours:
            ctx.id, ctx.data["ours"] = ctx.token, sorted(ours | (desired - real))
            return NotReady(0)
        try:
            server.write(
                name, kind, desired & ours, (ours & real) - desired, props.ttl, fresh=not real
            )
        except Taken:
            ctx.data["ours"] = sorted(ours & real)
            raise
        ctx.data["ours"] = sorted(ours & desired)
        ctx.data.pop("moved", None)
        return Ready({"fqdn": name})

    def delete(self, ctx: Context, props: Properties) -> Ready:
        server = server_of(ctx, props.zone)
        name = server.full_name(props.name)

        def lease(identity: str) -> Leases:
            return lease_of(ctx, identity, name, props.type)

        def remove(server: NameServer, ours: list[str]) -> None:
            if ours:
                server.write(name, props.type, (), ours, 0)

        remove(server, ctx.data.get("ours", []))
        lease(server.identity).give_back()
        leave_former_servers(ctx, lease, remove)
        return Ready()

    def adopt(self, ctx: Context, props: Properties) -> Ready | NotReady:
        """Adopt the records. With the operator's key, only abandoned ones can be taken over."""
        if not ctx.progress.get("began"):
            ctx.data = {}
            server = server_of(ctx, props.zone)
            name = server.full_name(props.name)
            claim = lease_of(ctx, server.identity, name, props.type)
            if not claim.inherit(ctx.id or "") and ctx.data["zone"].get("connection"):
                ctx.id = None
            elif set(claim.holders(living=True).values()) <= {ctx.token}:
                ctx.id = ctx.token
                ctx.data["ours"] = [server.spelling(props.type, each) for each in props.records]
            ctx.progress["began"] = True
        return self.update(ctx, props, props)

    def change(self, name: str, props: Properties, old: Properties) -> Change:
        if name == "zone" and is_same_zone(props.zone, old.zone):
            return Change.HARMLESS
        return super().change(name, props, old)

    def claims(self, props: Properties) -> Iterable[str]:
        return [f"records {props.name.lower().split('.')[0]}"]

    def collides(self, props: Any, old: Any) -> bool:
        """The same name may be spelt in several ways, and a zone given by several resources."""
        same = props.name.lower().split(".")[0] == old.name.lower().split(".")[0]
        return bool(same and (props.type == old.type or "CNAME" in (props.type, old.type)))
