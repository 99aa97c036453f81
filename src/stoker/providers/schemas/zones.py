"""Designate's types."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Length,
    Problem,
    Range,
    ResourceType,
    Schema,
    prop,
)
from stoker.providers.schemas.conflicts import at_least_one
from stoker.providers.schemas.references import an_id

_A_TTL = [Range(1, 2**31 - 1)]
_RECORD_TYPES = [
    *("A", "AAAA", "CNAME", "MX", "SRV", "TXT", "SPF"),
    *("NS", "PTR", "SSHFP", "SOA", "CAA", "CERT", "NAPTR"),
]


class Cached(Schema):
    ttl: int | None = prop("Seconds for which an answer may be kept.", constraints=_A_TTL)
    description: str | None = prop("What it is for.", constraints=[Length(max=160)])


class Zone(ResourceType):
    """A DNS zone."""

    class Properties(Cached):
        name: str = prop(
            "Its name, with a dot at the end.", constraints=[Length(max=255)], replaces=True
        )
        email: str | None = prop("Its owner's address, for a primary zone.")
        type: str = prop(
            "Whether it is kept here, or copied.",
            default="PRIMARY",
            constraints=[AllowedValues(["PRIMARY", "SECONDARY"])],
            replaces=True,
        )
        primaries: list[Any] | None = prop("The servers to copy it from.", formerly=["masters"])
        attributes: dict[str, Any] | None = prop(
            "Advice on which pool serves it.", replaces=True, null_is_empty=True
        )

    attributes: ClassVar = {"serial": Attribute("Its serial number.", "string", volatile=True)}
    holds_data, role = True, "zone"

    def check(self, props: Properties) -> Iterable[Problem]:
        return at_least_one(props, "email" if props.type == "PRIMARY" else "primaries")


class RecordSet(ResourceType):
    """The DNS records of one name and type."""

    class Properties(Cached):
        name: str | None = prop("The name.", constraints=[Length(max=255)], replaces=True)
        type: str = prop("The type.", constraints=[AllowedValues(_RECORD_TYPES)], replaces=True)
        records: list[Any] = prop("The data of each record.")
        zone: str = an_id("The zone.", "designate.zone", replaces=True)

    expendable = True

    def claims(self, props: Properties) -> Iterable[str]:
        return [f"records {props.name} in {props.zone}"]

    def collides(self, props: Properties, old: Properties) -> bool:
        exclusive = props.type == old.type or "CNAME" in (props.type, old.type)
        return exclusive and (props.zone, props.name) == (old.zone, old.name)
