"""Being in a pool: the relationship `member_of`, and OS::Neutron::LoadBalancer's list."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedValues,
    Attribute,
    Expansion,
    Failure,
    GroupState,
    GroupType,
    Member,
    Members,
    Range,
    RelationshipType,
    Schema,
    Sibling,
    Siblings,
    prop,
)
from stoker.providers.schemas.balancing import parts_around

_DRAIN_SECONDS = 30
MEMBER_OF = "Stoker::Relationship::member_of"


def waiting_for_monitor(
    address: str, port: int, fault: str | None, waited: float, timeout: float | None
) -> str:
    """Put a wait into words. Raises Failure if the member still has a `fault` after `timeout`."""
    who = f"{address}, port {port},"
    if fault and timeout is not None and waited > timeout:
        raise Failure(f"{who} did not pass its monitor within {timeout:g} s: {fault}")
    return f"waiting for {who} to pass its monitor" + (f": {fault}" if fault else "")


class MemberOf(RelationshipType):
    """From a server, a group or a component to a pool. It is ready once the member is healthy."""

    class Properties(Schema):
        source: str = prop("The server, or the component on one host.", replaces=True)
        target: str = prop("The pool, or a load balancer that has one.", replaces=True)
        source_address: str | None = prop("The member's address.", replaces=True)
        port: int | None = prop(
            "The member's port; by default the listener's.",
            constraints=[Range(1, 65535)],
            replaces=True,
        )
        weight: int = prop(
            "Its share of the traffic.", default=1, constraints=[Range(0, 256)], default_drifts=True
        )
        drain: float = prop(
            "The most seconds that leaving waits for open requests.",
            default=_DRAIN_SECONDS,
            constraints=[Range(0)],
        )
        timeout: float | None = prop(
            "The most seconds that a new or changed member may take to pass the monitor; by "
            "default the stack's time-out.",
            constraints=[Range(0)],
        )
        unhealthy: str = prop(
            "Whether a member that stops passing the monitor is reported, or counts as broken.",
            default="report",
            constraints=[AllowedValues(["report", "replace"])],
        )

    attributes: ClassVar = {
        "address": Attribute("The member's address.", "string"),
        "protocol_port": Attribute("Its port.", "integer"),
    }
    sources, targets = ("server", "component"), ("pool", "load balancer")
    inverse = "member"

    def claims(self, props: Properties) -> Iterable[str]:
        return [f"member {props.source_address or props.source} of {props.target} on {props.port}"]

    def replaces_unhealthy(self, props: Properties) -> bool:
        return props.unhealthy == "replace"

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return parts_around(me.refers_to("target"), siblings)


def drain_seconds(props: Schema) -> float:
    """Of a link, or of a PoolMember, which has no such property."""
    return props.drain if isinstance(props, MemberOf.Properties) else _DRAIN_SECONDS


def monitor_timeout(props: Schema) -> float | None:
    return props.timeout if isinstance(props, MemberOf.Properties) else None


class MemberList(GroupType):
    """Keeps a list of servers as the members of a pool. Each joins and leaves as by member_of."""

    class Properties(Schema):
        pool_id: str = prop("The pool.", verbatim=True)
        protocol_port: int = prop(
            "The members' port.", constraints=[Range(0, 65535)], replaces=True, verbatim=True
        )
        members: list[Any] | None = prop("The ids of servers, or of nested stacks with some.")

    follows = True
    role = "pool"
    lends: ClassVar = {"id": "pool_id", "port": "protocol_port"}

    def expand(self, props: Properties, state: GroupState) -> Expansion:
        if not all(isinstance(each, str) and each for each in props.members or ()):
            raise Failure("members must be a list of servers' ids")
        nested = ((state.servers_in(each) or {"": each}).values() for each in props.members or ())
        shared = {"target": props.pool_id, "port": props.protocol_port or None}
        members = [
            Member(server.replace("/", "-"), MEMBER_OF, {"source": server, **shared})
            for server in dict.fromkeys(server for servers in nested for server in servers)
        ]
        return Expansion(members)

    def read(self, members: Members, attribute: str, path: Sequence[Any]) -> Any:
        raise Failure(f'OS::Neutron::LoadBalancer has no attribute "{attribute}"')

    def implicit_dependencies(self, me: Sibling, siblings: Siblings) -> Iterable[str]:
        return parts_around(me.refers_to("pool_id"), siblings)
