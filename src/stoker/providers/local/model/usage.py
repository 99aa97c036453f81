"""What uses what: nothing is removed while in use, and a stand-in lasts only that long."""

from __future__ import annotations

from collections.abc import Iterator

from stoker.plugin import Failure
from stoker.providers.local.model.collection import AUTOMATIC, Records
from stoker.providers.local.model.records import (
    Association,
    Attachment,
    Certificates,
    FloatingIP,
    Gateway,
    ImageUse,
    L7Policy,
    L7Rule,
    Listener,
    Member,
    Monitor,
    Pool,
    Port,
    Record,
    Route,
    RouterInterface,
    Rule,
    Server,
    Subnet,
)

_DEPENDENT = (
    *(Rule, Subnet, Association, Attachment, Gateway, Route),
    *(Listener, Pool, Member, Monitor, L7Policy, L7Rule),
)
"""They mean nothing without what they use."""


def remove(records: Records, record: Record) -> None:
    """Remove a record with its parts, or refuse because something else needs it."""
    for other in records.all(Record, record.id):
        if _is_part_of(other, record):
            remove(records, other)
    using = _users(records, record)
    if isinstance(record, Port) and record.device and not record.owner:
        using.append(records.need(Record, record.device))
    blocking = [user for user in using if not _lets_go(user, record)]
    if blocking:
        names = list(dict.fromkeys(str(_whole(records, user)) for user in blocking))
        more = f" and {len(names) - 5} more" if len(names) > 5 else ""
        refusal = Failure(f"{record} is in use by {', '.join(names[:5])}{more}")
        refusal.untouched = True  # the transaction is not stored
        raise refusal
    records.remove(record)
    for user in using:
        if isinstance(user, _DEPENDENT):
            remove(records, user)
    for port in records.where(Port, device=record.id):
        port.device = None
    for floating in records.all(FloatingIP, record.id):
        if record.id in (floating.port, floating.pointed_by):
            floating.port = floating.fixed_address = floating.pointed_by = None


def users(records: Records, record: Record) -> list[str]:
    """What uses a record, in words."""
    return [str(_whole(records, user)) for user in _users(records, record)]


def _users(records: Records, record: Record) -> list[Record]:
    return [other for other in records.all(Record, record.id) if record.id in _uses(other)]


def sweep(records: Records) -> None:
    """Remove the stand-ins that nothing uses any more."""
    unused = {each.id: each for each in records.all(Record, AUTOMATIC) if each.automatic}
    pending = [each for each in unused.values() if _is_needed(records, each)]
    while pending:
        record = pending.pop()
        if unused.pop(record.id, None):
            pending += (unused[key] for key in _uses(record) if key and key in unused)
            pending += (rule for rule in records.all(Rule, record.id) if _is_part_of(rule, record))
    for record in unused.values():
        records.remove(record)


def _is_needed(records: Records, stand_in: Record) -> bool:
    """Whether something that a stack has made uses it, or has it as a part."""
    if isinstance(stand_in, Rule) and stand_in.inline:
        return not _whole(records, stand_in).automatic
    mentions = records.peek(Record, stand_in.id)
    return any(not each.automatic and stand_in.id in _uses(each) for each in mentions)


def _uses(record: Record) -> Iterator[str | None]:
    match record:
        case Subnet():
            yield record.network
        case Port():
            held = record.released["addresses"] if record.released else {}
            yield from (record.network, *record.groups, *record.addresses.values())
            yield from held.values()
        case RouterInterface():
            yield from (record.router, record.port)
        case Rule():
            yield from (record.group, record.remote_group)
        case FloatingIP():
            yield from (record.network, record.port)
        case Association():
            yield record.floating_ip
        case Attachment():
            yield from (record.volume, record.server)
        case Listener() | Pool():
            yield record.balancer
        case Member() | Monitor():
            yield record.pool
        case L7Policy():
            yield record.listener
        case L7Rule():
            yield record.policy
        case ImageUse():
            yield record.image
        case Route():
            yield record.router
        case Gateway():
            yield from (record.router, record.network)


def _is_part_of(part: Record, whole: Record) -> bool:
    if isinstance(part, Rule):
        return part.inline and part.group == whole.id
    return isinstance(part, Port | ImageUse | Certificates) and part.owner == whole.id


def _lets_go(user: Record, used: Record) -> bool:
    """Whether the user is detached or removed, as in Neutron. Another stack's is kept."""
    if isinstance(user, FloatingIP) and isinstance(used, Port):
        return user.stack_id == used.stack_id or user.pointed_by == used.owner
    if isinstance(user, Port | FloatingIP | RouterInterface | ImageUse):
        return False
    if isinstance(user, Attachment):
        return isinstance(used, Server)
    if isinstance(user, Member):  # it is only a mention of a server, often from a nested stack
        return True
    return user.automatic or user.stack_id == used.stack_id


def _whole(records: Records, record: Record) -> Record:
    """What the user knows a record as: a server, and not the port that was made for it."""
    if isinstance(record, Port | ImageUse) and record.owner:
        return records.get(Record, record.owner) or record
    if isinstance(record, Rule) and record.inline:
        return records.get(Record, record.group) or record
    return record
