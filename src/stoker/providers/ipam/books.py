"""Where a pool's addresses are booked."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Protocol

from stoker.plugin import Context


class Book(Protocol):
    def taken(self) -> Collection[str]: ...

    def reserved(self) -> list[str]:
        """Ranges, as FIRST-LAST, that the book itself keeps from being given."""

    def own(self) -> tuple[str, str | None] | None:
        """This resource's address, and its DNS name where the book keeps one."""

    def take(self, candidates: Iterable[str], dns_name: str) -> str | None:
        """The address that this resource has already, or else the first that is free."""

    def inherit(self, token: str, address: str | None) -> None:
        """Take over the address of an abandoned resource.

        A book that outlives Stoker's database raises Failure if it has no such booking.
        """

    def give_back(self) -> None: ...


class _OwnBook:
    """Stoker's leases. A name is shared within a project, or by all if the operator wrote it."""

    def __init__(self, ctx: Context, key: str) -> None:
        self._leases, self._token = ctx.stoker.leases(key), ctx.token

    def taken(self) -> Collection[str]:
        return self._leases.holders().keys()

    def reserved(self) -> list[str]:
        return []

    def own(self) -> tuple[str, None] | None:
        held = self._leases.holders().items()
        return next(((address, None) for address, token in held if token == self._token), None)

    def take(self, candidates: Iterable[str], dns_name: str) -> str | None:
        return self._leases.take(candidates)

    def inherit(self, token: str, address: str | None) -> None:
        self._leases.inherit(token)

    def give_back(self) -> None:
        self._leases.give_back()


def book_of(ctx: Context, pool: Mapping[str, Any], key: str) -> Book:
    if pool.get("netbox") or pool.get("connection"):
        from stoker.providers.ipam.netbox import NetBoxBook

        return NetBoxBook(ctx, pool)
    return _OwnBook(ctx, key)
