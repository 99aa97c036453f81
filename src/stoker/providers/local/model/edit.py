"""One change to the records, made for one resource, and what its names refer to."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field
from typing import Any

from stoker.plugin import Context, Failure
from stoker.providers.local.model.collection import Records
from stoker.providers.local.model.records import (
    Network,
    R,
    Record,
    Router,
    Rule,
    SecurityGroup,
    Subnet,
)

_DEFAULT_NETWORK = "private"
DEFAULT_GROUP = "default"


def look_up(records: Records, project: str, kind: type[R], reference: str) -> R | None:
    """What a project means by an id or a name. What a stack made comes before a stand-in."""
    exact = records.get(kind, reference)
    if exact is not None and _visible(records, exact, project):
        return exact
    matches = [
        each for each in records.where(kind, name=reference) if _visible(records, each, project)
    ]
    matches = [record for record in matches if not record.automatic] or matches
    if len(matches) > 1:
        listed = ", ".join(f"{record.id} (stack {record.stack_name})" for record in matches)
        raise Failure(f'more than one {kind.noun} is named "{reference}": {listed}; use an id')
    return matches[0] if matches else None


def _visible(records: Records, record: Record, project: str) -> bool:
    if record.project == project:
        return True
    network = records.get(Network, record.network) if isinstance(record, Subnet) else record
    return isinstance(network, Network) and network.shared


@dataclass
class Edit:
    records: Records
    ctx: Context
    notes: list[str] = field(default_factory=list)
    """For the user, once the change is stored."""

    def own(self) -> dict[str, Any]:
        """The first fields of the resource's own record."""
        return {**self.part(), "token": self.ctx.token}

    def part(self) -> dict[str, Any]:
        """The first fields of a record that belongs to the resource's own."""
        ctx = self.ctx
        stack = {"stack_id": ctx.stack_id, "stack_name": ctx.stack_name}
        return {"id": str(uuid.uuid4()), "project": ctx.project, **stack}

    def name(self, given: str | None) -> str:
        """In Neutron and Octavia, only what is given no name at all gets one made up."""
        return self.ctx.physical_name if given is None else given

    def stand_in(self, name: str) -> dict[str, Any]:
        """The first fields of a record that is made on first reference."""
        made = {"id": str(uuid.uuid4()), "project": self.ctx.project}
        return {**made, "name": name, "automatic": True}

    def look_up(self, kind: type[R], reference: str) -> R | None:
        if not reference:
            raise Failure(f"the name of the {kind.noun} is empty")
        return look_up(self.records, self.ctx.project, kind, reference)

    def existing(self, kind: type[R], reference: str) -> R:
        record = self.look_up(kind, reference)
        if record is None:
            raise Failure(f'there is no {kind.noun} "{reference}" on the local cloud')
        return record

    def network(self, reference: str) -> Network:
        return self.look_up(Network, reference) or self._made(Network(**self.stand_in(reference)))

    def default_network(self) -> Network:
        """Never a stack's network of the same name: its owner could then not delete it."""
        for network in self.records.where(Network, name=_DEFAULT_NETWORK, project=self.ctx.project):
            if network.automatic:
                return network
        return self._made(Network(**self.stand_in(_DEFAULT_NETWORK)))

    def router(self, reference: str) -> Router:
        return self.look_up(Router, reference) or self._made(Router(**self.stand_in(reference)))

    def group(self, reference: Any) -> SecurityGroup:
        if not isinstance(reference, str):
            raise Failure("security_groups must be a list of names or ids")
        if found := self.look_up(SecurityGroup, reference):
            return found
        group = SecurityGroup(**self.stand_in(reference))
        # Nobody knows what a stand-in was meant to allow, and a template should work with it.
        remote = group.id if reference == DEFAULT_GROUP else None
        for version in (4, 6):
            for direction, peers in (("egress", None), ("ingress", remote)):
                rule = Rule(**self.stand_in(""), group=group.id, inline=True, version=version)
                rule.direction, rule.remote_group = direction, peers
                self.records.add(rule)
        allows = "traffic between its members, and all egress" if remote else "all traffic"
        return self._made(group, f"; it allows {allows}")

    def _made(self, record: R, remark: str = "") -> R:
        self.notes.append(f"made {record}, which did not exist{remark}")
        return self.records.add(record)
