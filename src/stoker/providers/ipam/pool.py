"""Stoker::IPAM::Pool."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar
from urllib.parse import quote

from stoker.plugin import (
    Attribute,
    Change,
    Context,
    CustomConstraint,
    Observed,
    Problem,
    Ready,
    ResourceType,
    Schema,
    prop,
)
from stoker.providers.ipam.books import book_of
from stoker.providers.ipam.netbox_settings import NetBox
from stoker.providers.ipam.ranges import Range
from stoker.providers.outside.connections import connection_property, one_way, url_fault

OPERATORS = "pool/operator/"


class Pool(ResourceType):
    """A range from which Stoker::IPAM::Address takes addresses."""

    class Properties(Schema):
        cidr: str = prop("The range, in IPv4 or IPv6.", constraints=[CustomConstraint("net_cidr")])
        exclude: list[str] = prop(
            "Addresses, networks or FIRST-LAST that it never gives.", default=[]
        )
        name: str | None = prop("Pools of one name are one, in all stacks.", replaces=True)
        netbox: NetBox | None = prop("Book the addresses in NetBox, which must have the prefix.")
        connection: str | None = connection_property()

    attributes: ClassVar = {"free": Attribute("How many addresses it can still give.", "integer")}
    expendable = connects = True

    def check(self, props: Properties) -> Iterator[Problem]:
        if props.has("connection"):
            yield from one_way(props, "netbox")
        if props.netbox and (fault := url_fault(props.netbox.url)):
            yield Problem("netbox.url", fault)
        for index, text in enumerate(props.exclude):
            try:
                Range(props.cidr, [text])
            except ValueError:
                message = f'"{text}" is not an address, a network or FIRST-LAST in this IP version'
                yield Problem(f"exclude.{index}", message)

    def change(self, name: str, props: Properties, old: Properties) -> Change:
        """A pool that only grows keeps its addresses. Any other change of range replaces it."""
        booked = [each.has("netbox") or each.has("connection") for each in (props, old)]
        if name == "cidr":
            new, before = Range(props.cidr).network, Range(old.cidr).network
            grows = before[0] in new and before[-1] in new and not any(booked)
            return Change.HARMLESS if grows else Change.REPLACING
        if name in ("netbox", "connection") and booked[0] != booked[1]:
            return Change.REPLACING
        return super().change(name, props, old)

    def create(self, ctx: Context, props: Properties) -> Ready:
        ctx.data["book"] = ctx.data.get("book") or _book_name(ctx, props)
        seen, ctx.id = self.observe(ctx, props), ctx.id or f"{ctx.data['book']}#{ctx.token}"
        return Ready(seen.attributes)

    def find(self, ctx: Context, props: Properties) -> None:
        return None

    def observe(self, ctx: Context, props: Properties) -> Observed:
        book = book_of(ctx, props.as_dict(), ctx.data.get("book") or _book_name(ctx, props))
        offered = Range(props.cidr, [*props.exclude, *book.reserved()])
        return Observed({"free": offered.free(book.taken())})

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready:
        return self.create(ctx, props)

    def delete(self, ctx: Context, props: Properties) -> Ready:
        return Ready()

    def adopt(self, ctx: Context, props: Properties) -> Ready:
        """Create the pool afresh, since adopt data could name another project's leases."""
        ctx.id, ctx.data = None, {}
        return self.create(ctx, props)


def _book_name(ctx: Context, props: Pool.Properties) -> str:
    if not props.name:
        return f"pool/{ctx.token}"
    owner = OPERATORS if ctx.stoker.by_operator else f"pool/of/{quote(ctx.project, safe='')}/"
    return owner + quote(props.name, safe="")
