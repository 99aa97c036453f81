"""Load balancers: which pool serves a listener, and how a member is reached."""

from __future__ import annotations

import math
from typing import NamedTuple

from stoker.plugin import Failure
from stoker.providers.local.model import floating, ports, subnets, usage
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.edit import DEFAULT_GROUP, Edit
from stoker.providers.local.model.records import (
    Balancer,
    FloatingIP,
    L7Policy,
    L7Rule,
    Listener,
    Member,
    Monitor,
    Network,
    Pool,
    Port,
    Server,
    Subnet,
)

SPEAKING_HTTP = ("HTTP", "TERMINATED_HTTPS")
Part = Balancer | Listener | Pool | Member | Monitor | L7Policy | L7Rule


class _Held(NamedTuple):
    """An address of some port, by which a member might be reached."""

    other_device: bool
    far: bool
    """The load balancer has no port on its subnet."""
    address: str
    subnet: str


def balancer_of(records: Records, part: Part) -> str:
    if isinstance(part, L7Rule):
        part = records.need(L7Policy, part.policy)
    if isinstance(part, L7Policy):
        return records.need(Listener, part.listener).balancer
    if isinstance(part, Member | Monitor):
        return records.need(Pool, part.pool).balancer
    return part.id if isinstance(part, Balancer) else part.balancer


def pools_of(records: Records, balancer_id: str) -> list[Pool]:
    return records.where(Pool, balancer=balancer_id)


def members_of(records: Records, pool: Pool) -> list[Member]:
    return records.where(Member, pool=pool.id)


def monitor_of(records: Records, pool: Pool) -> Monitor | None:
    """The newest, since a replacement is made before the old one goes."""
    monitors = records.where(Monitor, pool=pool.id)
    return monitors[-1] if monitors and monitors[-1].up else None


def pool_of(records: Records, listener: Listener) -> Pool | None:
    """A replacement takes over once it has a member."""
    named = records.where(Pool, listener=listener.id)
    serving = [pool for pool in named if members_of(records, pool)] or named
    return records.get(Pool, listener.default_pool) or (serving[-1] if serving else None)


def listeners_of(records: Records, pool: Pool) -> list[Listener]:
    by_policy = {policy.listener for policy in records.where(L7Policy, pool=pool.id)}
    return [
        listener
        for listener in records.all(Listener)
        if listener.id in (pool.listener, *by_policy) or listener.default_pool == pool.id
    ]


def policies_of(records: Records, listener: Listener) -> list[L7Policy]:
    """By position, and then oldest first."""
    found = records.where(L7Policy, listener=listener.id)
    return sorted(found, key=lambda policy: policy.position or math.inf)


def rules_of(records: Records, policy: L7Policy) -> list[L7Rule]:
    return records.where(L7Rule, policy=policy.id)


def pool_named(edit: Edit, reference: str) -> Pool:
    """A pool, or a load balancer that has one."""
    if pool := edit.look_up(Pool, reference):
        return pool
    balancer = edit.look_up(Balancer, reference)
    if balancer is None:
        raise Failure(f'there is no pool or load balancer "{reference}" on the local cloud')
    pools = pools_of(edit.records, balancer.id)
    if len(pools) != 1:
        raise Failure(f"{balancer} has {len(pools)} pools, so name a pool instead")
    return pools[0]


def default_port(records: Records, pool: Pool) -> int:
    numbers = {listener.port for listener in listeners_of(records, pool)}
    if len(numbers) != 1:
        raise Failure(f"{pool} has {len(numbers)} listeners, so the member needs a port")
    return numbers.pop()


def plug(edit: Edit, balancer: Balancer, subnet: Subnet, address: str | None = None) -> Port:
    """Its ports filter nothing, and are in the default group, whose servers thus let it in."""
    network = edit.records.need(Network, subnet.network)
    port = ports.new_port(edit, network, **edit.part(), owner=balancer.id)
    port.port_security, port.groups = False, [edit.group(DEFAULT_GROUP).id]
    port.project, port.stack_id = balancer.project, balancer.stack_id
    ports.set_addresses(edit, port, [ports.AddressRequest(subnet.id, address)])
    ports.plug(edit.records, port, balancer)
    return port


def reach(
    edit: Edit, member: Member, address: str | None, subnet: str | None, server: Server | None
) -> None:
    """Set a member's address, and give its load balancer a port beside it if it has none there."""
    records = edit.records
    balancer = records.need(Balancer, balancer_of(records, member))
    address = address and _behind(records, edit.ctx.project, str(subnets.address(address)))
    own = records.where(Port, device=balancer.id)
    near = {subnet_id for port in own for subnet_id in port.addresses.values()}
    held = [
        _Held(port.device != (server and server.id), where not in near, ip, where)
        for port in records.peek(Port, address or (server.id if server else ""))
        for ip, where in port.addresses.items()
        if port.project == edit.ctx.project
        and (ip == address if address else server and port.device == server.id)
    ]
    best = min(held, key=lambda each: (each.other_device, each.far), default=None)
    if not address and best is None:
        raise Failure(f"{server or 'the member'} has no address")
    member.address = address or (best.address if best else "")
    if subnet:
        member.subnet = subnets.subnet_named(edit, subnet, None).id
    else:
        member.subnet = best.subnet if best else None
    if member.subnet and member.subnet not in near:
        plug(edit, balancer, records.need(Subnet, member.subnet))


def unplug_unused(records: Records) -> None:
    """A port that was made to reach members would keep their subnet from being deleted."""
    used = {(balancer_of(records, m), m.subnet) for m in records.peek(Member)}
    for balancer in records.all(Balancer):
        for port in records.where(Port, owner=balancer.id):
            needed = any((balancer.id, where) in used for where in port.addresses.values())
            if port.id != balancer.vip_port and not needed:
                usage.remove(records, port)


def _behind(records: Records, project: str, address: str) -> str:
    """A floating IP exists only on the machine, so the address that it leads to is used."""
    for each in records.all(FloatingIP):
        ours = (each.address, each.project) == (address, project)
        if ours and (found := floating.target(records, each)):
            return found[1]
    if subnets.address(address).is_loopback:
        raise Failure(f"{address} is a loopback address, and no floating IP that leads to a port")
    return address
