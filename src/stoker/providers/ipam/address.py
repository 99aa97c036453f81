"""Stoker::IPAM::Address."""

from __future__ import annotations

import ipaddress
from typing import ClassVar

from stoker.plugin import (
    Attribute,
    Context,
    CustomConstraint,
    Failure,
    Gone,
    Observed,
    Ready,
    ResourceType,
    Schema,
    prop,
)
from stoker.providers.ipam.books import Book, book_of
from stoker.providers.ipam.pool import OPERATORS
from stoker.providers.ipam.ranges import Range


class Address(ResourceType):
    """One address of a pool, which nobody else is given for as long as this exists."""

    class Properties(Schema):
        pool: str = prop("A Stoker::IPAM::Pool.", replaces=True)
        address: str | None = prop(
            "The address to ask for; by default the lowest that is free.",
            constraints=[CustomConstraint("ip_addr")],
            replaces=True,
        )
        dns_name: str = prop(
            "The name to record with it in NetBox.",
            default="",
            constraints=[CustomConstraint("dns_name")],
        )

    attributes: ClassVar = {
        "address": Attribute("The address.", "string"),
        "cidr": Attribute("The address, with the pool's prefix length.", "string"),
    }
    has_parts = True

    def create(self, ctx: Context, props: Properties) -> Ready:
        return self._book(ctx, props, props.address or ctx.data.get("address"))

    def find(self, ctx: Context, props: Properties) -> None:
        return None  # booking again gives the same address

    def observe(self, ctx: Context, props: Properties) -> Observed | Gone:
        """An address that is no longer booked is not gone, since repair books it again."""
        if "address" not in ctx.data:
            return Gone()  # an external_id names no booking
        book, offered = _pool(ctx, props)
        if (own := book.own()) is None:
            return Observed(stopped=f"{ctx.data['address']} is no longer booked")
        agrees = own[1] is None or own[1].lower() == props.dns_name.lower()
        seen = {"dns_name": props.dns_name if agrees else own[1]}
        return Observed(_shown(ctx.data["address"], offered), seen)

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready:
        return self.resume(ctx, props)

    def resume(self, ctx: Context, props: Properties) -> Ready:
        return self._book(ctx, props, ctx.data["address"], kept=True)

    def delete(self, ctx: Context, props: Properties) -> Ready:
        try:
            book = _pool(ctx, props)[0]
        except Failure:
            if "address" in ctx.data:
                raise
            return Ready()  # it never had a pool
        book.give_back()
        return Ready()

    def adopt(self, ctx: Context, props: Properties) -> Ready:
        address = ctx.data.get("address") or props.address
        try:
            address = str(ipaddress.ip_address(address)) if address else None
        except ValueError:
            ctx.data = {}
            raise Failure(f'"{address}" in its adopt data is not an address') from None
        ctx.data = {"address": address} if address else {}
        _pool(ctx, props)[0].inherit(ctx.id or "", address)
        ctx.id = ctx.token
        return self._book(ctx, props, address)

    def collides(self, props: Properties, old: Properties) -> bool:
        if not (props.address and old.address):
            return bool(props.address)
        return ipaddress.ip_address(props.address) == ipaddress.ip_address(old.address)

    def _book(
        self, ctx: Context, props: Properties, asked: str | None, *, kept: bool = False
    ) -> Ready:
        book, offered = _pool(ctx, props)
        offered = Range(str(offered.network), [*ctx.data["pool"]["exclude"], *book.reserved()])
        if asked and not kept and asked not in offered:
            raise Failure(f"the pool {offered.network} does not give the address {asked}")
        address = book.take(
            [str(ipaddress.ip_address(asked))] if asked else offered, props.dns_name
        )
        if address is None:
            raise Failure(
                f"the address {asked} is taken"
                if asked
                else f"the pool {offered.network} has no free address"
            )
        ctx.id, ctx.data["address"] = ctx.id or ctx.token, address
        return Ready(_shown(address, offered))


def _pool(ctx: Context, props: Address.Properties) -> tuple[Book, Range]:
    pool = ctx.stoker.properties_of(props.pool) or ctx.data.get("pool")
    key, mark, _ = props.pool.partition("#")
    if not (pool and mark and key.startswith("pool/") and "exclude" in pool):
        raise Failure("pool must be a Stoker::IPAM::Pool of this stack: use get_resource")
    if key.startswith(OPERATORS) and not ctx.stoker.by_operator:
        raise Failure("only the operator's templates take addresses from the operator's pools")
    ctx.data["pool"] = pool
    return book_of(ctx, pool, key), Range(pool["cidr"], pool["exclude"])


def _shown(address: str, offered: Range) -> dict[str, str]:
    return {"address": address, "cidr": f"{address}/{offered.network.prefixlen}"}
