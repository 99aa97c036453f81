"""Booking addresses in NetBox. Each carries its resource's token in its description."""

from __future__ import annotations

import contextlib
import ipaddress
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import pynetbox

from stoker.plugin import Context, Failure, Leases, Retry
from stoker.providers.ipam.netbox_settings import NetBox
from stoker.providers.outside import http
from stoker.providers.outside.connections import settings

_MOST_TRIES = 20


class NetBoxBook:
    def __init__(self, ctx: Context, pool: Mapping[str, Any]) -> None:
        self._ctx, self._mark = ctx, f"stoker:{ctx.token}"
        self._given = settings(ctx, NetBox, pool.get("connection"), pool.get("netbox") or {})
        self._network = ipaddress.ip_network(pool["cidr"], strict=False)

    def taken(self) -> Collection[str]:
        with self._api() as ipam:
            return self._taken(ipam, self._vrf(ipam))

    def reserved(self) -> list[str]:
        with self._api() as ipam:
            within = {"parent": str(self._network), "vrf_id": self._vrf(ipam) or "null"}
            return [
                f"{_bare(each['start_address'])}-{_bare(each['end_address'])}"
                for each in map(dict, ipam.ip_ranges.filter(**within))
                if each.get("mark_populated") or each.get("mark_utilized")
            ]

    def own(self) -> tuple[str, str] | None:
        with self._api() as ipam:
            found = self._own(ipam)
            return (_bare(found.address), found.dns_name) if found else None

    def take(self, candidates: Iterable[str], dns_name: str) -> str | None:
        self._lease(self._ctx.token).take(["held"])
        with self._api() as ipam:
            vrf = self._vrf(ipam)
            if (found := self._own(ipam)) and self._keeps(ipam, found, vrf):
                if found.dns_name != dns_name.lower():
                    found.update({"dns_name": dns_name})
                return _bare(found.address)
            taken = self._taken(ipam, vrf)
            for tries, address in enumerate(each for each in candidates if each not in taken):
                if tries == _MOST_TRIES:
                    raise Retry("others are taking the same addresses in NetBox")
                if self._make(ipam, address, vrf, dns_name):
                    return address
            return None

    def inherit(self, token: str, address: str | None) -> None:
        if token != self._ctx.token and self._lease(token).holders(living=True):
            raise Failure("its address in NetBox is still another resource's")
        with self._api() as ipam:
            within = {"parent": str(self._network), "vrf_id": self._vrf(ipam) or "null"}
            for mark in (self._mark, f"stoker:{token}"):  # an earlier try may have taken it
                for each in ipam.ip_addresses.filter(description=mark, **within):
                    if address in (None, _bare(each.address)):
                        each.update({"description": self._mark})
                        return
            if address in self._taken(ipam, self._vrf(ipam)):
                raise Failure(f"the address {address} is taken in NetBox by someone else")
        raise Failure(f"NetBox has no address {address or f'marked stoker:{token}'} to adopt")

    def _lease(self, token: str) -> Leases:
        """It shows that the resource with this token has not been abandoned."""
        return self._ctx.stoker.leases(f"netbox {token}")

    def give_back(self) -> None:
        with self._api() as ipam:
            if found := self._own(ipam):
                found.delete()
        self._lease(self._ctx.token).give_back()

    def _make(self, ipam: Any, address: str, vrf: int | None, dns_name: str) -> bool:
        body = {"address": f"{address}/{self._network.prefixlen}", "vrf": vrf}
        try:
            made = ipam.ip_addresses.create(**body, dns_name=dns_name, description=self._mark)
        except pynetbox.RequestError as error:
            if error.req.status_code == 400 and "Duplicate IP address" in error.req.text:
                return False
            raise
        return self._keeps(ipam, made, vrf)

    def _keeps(self, ipam: Any, own: Any, vrf: int | None) -> bool:
        """Whether our address wins. NetBox may allow duplicates, and then the oldest one does."""
        same = ipam.ip_addresses.filter(address=_bare(own.address), vrf_id=vrf or "null")
        if any(each.id < own.id for each in same):
            own.delete()
            self._ctx.data.pop("netbox", None)
            return False
        self._ctx.data["netbox"] = [own.id, _bare(own.address)]
        return True

    def _own(self, ipam: Any) -> Any:
        """Find our address, even if its description was edited. If its IP was, it is not ours."""
        number, address = self._ctx.data.get("netbox") or (None, None)
        for asked in ([{"id": number}] if number else []) + [{"description": self._mark}]:
            for each in ipam.ip_addresses.filter(**asked):
                if address in (None, _bare(each.address)):
                    return each
        return None

    def _taken(self, ipam: Any, vrf: int | None) -> set[str]:
        within = {"parent": str(self._network), "vrf_id": vrf or "null", "brief": "true"}
        return {_bare(each.address) for each in ipam.ip_addresses.filter(**within)}

    def _vrf(self, ipam: Any) -> int | None:
        found = list(ipam.prefixes.filter(prefix=str(self._network)))
        if len(found) != 1:
            raise Failure(f"NetBox has {len(found)} prefixes {self._network}, and must have one")
        return found[0].vrf.id if found[0].vrf else None

    @contextlib.contextmanager
    def _api(self) -> Iterator[Any]:
        given, by_operator = self._given.values, self._given.by_operator
        tls = http.tls_context(given.ca) if given.ca else None
        api = pynetbox.api(given.url.rstrip("/").removesuffix("/api"), token=given.token)
        with (
            http.session(self._ctx, by_operator=by_operator, tls=tls) as api.http_session,
            http.calling("NetBox"),
        ):
            try:
                yield api.ipam
            except pynetbox.RequestError as error:
                if error.req.status_code == 400:
                    said = self._ctx.stoker.masked(error.req.text)
                    raise Failure(f"NetBox refuses it: {said[:300]}") from None
                raise http.refusal("NetBox", error.req.status_code) from None
            except (pynetbox.ContentError, AttributeError, LookupError, TypeError, ValueError):
                raise Failure("the answer is not one of NetBox's") from None


def _bare(address: str) -> str:
    return str(ipaddress.ip_interface(address).ip)
