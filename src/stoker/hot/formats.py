"""Custom constraints by name: the formats that need no cloud, and the look-ups that do."""

from __future__ import annotations

import ipaddress
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

_LABEL = re.compile(r"(?!-)[a-z0-9-]{1,63}(?<!-)", re.IGNORECASE)
_MAC = re.compile(
    r"([0-9a-f]{1,2}([:-]))([0-9a-f]{1,2}\2){4}[0-9a-f]{1,2}"
    r"|[0-9a-f]{4}([:.-])[0-9a-f]{4}\4[0-9a-f]{4}"
    r"|[0-9a-f]{6}[:-]?[0-9a-f]{6}",
    re.IGNORECASE,
)
"""Six bytes, or all twelve digits. Heat also takes a shorter text, such as fa:16:3e."""


@dataclass(frozen=True)
class Format:
    expected: str
    test: Callable[[str], object]
    may_be_empty: bool = False

    def accepts(self, value: Any) -> bool:
        if self.may_be_empty and not value:
            return True
        try:
            return isinstance(value, str) and self.test(value) is not False
        except (ValueError, KeyError, OSError, RecursionError):
            return False


def _cidr(text: str) -> bool:
    return "/" in text and bool(ipaddress.ip_network(text, strict=False))


def _dns_name(text: str) -> bool:
    name = text.removesuffix(".")
    labels = name.split(".")
    numeric_top = text.endswith(".") and len(labels) > 1 and labels[-1].isdigit()
    return len(name) <= 255 and not numeric_top and all(map(_LABEL.fullmatch, labels))


def _future(text: str) -> bool:
    moment = datetime.fromisoformat(text.strip())
    return moment.replace(tzinfo=moment.tzinfo or UTC) > datetime.now(UTC)


def _cron(text: str) -> bool:
    from croniter import croniter

    return croniter.is_valid(text)


def _timezone(text: str) -> object:
    import zoneinfo

    return zoneinfo.ZoneInfo(text)


FORMATS = {
    "ip_addr": Format("an IP address", ipaddress.ip_address),
    "net_cidr": Format("a network in CIDR notation, such as 10.0.0.0/24", _cidr),
    "ip_or_cidr": Format(
        "an IP address or a network", lambda text: ipaddress.ip_network(text, strict=False)
    ),
    "mac_addr": Format(
        "a MAC address, such as fa:16:3e:00:00:01", lambda text: bool(_MAC.fullmatch(text))
    ),
    "dns_name": Format("a DNS name", _dns_name, may_be_empty=True),
    "rel_dns_name": Format(
        "a relative DNS name, with no dot at the end",
        lambda text: not text.endswith(".") and len(text) <= 252 and _dns_name(text),
        may_be_empty=True,
    ),
    "dns_domain": Format(
        "a DNS domain, with a dot at the end",
        lambda text: text.endswith(".") and _dns_name(text),
        may_be_empty=True,
    ),
    "iso_8601": Format("an ISO 8601 date and time", datetime.fromisoformat),
    "expiration": Format("an ISO 8601 time in the future", _future, may_be_empty=True),
    "cron_expression": Format("a cron expression", _cron, may_be_empty=True),
    "timezone": Format("a time zone, such as Europe/Oslo", _timezone, may_be_empty=True),
    "json_string": Format("JSON", lambda text: [json.loads(text)], may_be_empty=True),
}

_LOOKUPS = {
    "barbican": "container secret",
    "blazar": "reservation",
    "cinder": "backup qos_specs snapshot volume vtype",
    "designate": "zone",
    "glance": "image",
    "ironic": "node portgroup",
    "keystone": "domain group project region role service user",
    "magnum": "cluster_template",
    "manila": "share_network share_snapshot share_type",
    "mistral": "workflow",
    "neutron": "address_scope flow_classifier network port port_pair port_pair_group qos_policy "
    "router security_group segment subnet subnetpool taas.tap_flow taas.tap_service "
    "lbaas.listener lbaas.loadbalancer lbaas.pool lbaas.provider",
    "nova": "flavor host keypair network server",
    "octavia": "availabilityzone availabilityzoneprofile flavor flavorprofile l7policy listener "
    "loadbalancer pool",
    "trove": "flavor",
    "zaqar": "queue",
}
LOOKUPS = frozenset(
    f"{service}.{kind}" for service, kinds in _LOOKUPS.items() for kind in kinds.split()
)
"""Constraints that ask a cloud whether something exists."""

KNOWN = frozenset({*FORMATS, *LOOKUPS, "test_constr"})
