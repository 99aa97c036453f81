"""What a relationship links, one by one, and the properties that each link is given.

An end that is not ready keeps its key, with PENDING values, so that its link is neither made nor
taken for unwanted.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from stoker.graph.model.nodes import Link, ResourceNode
from stoker.graph.model.stored import Stored
from stoker.graph.relationships.links import address_output, misfit, names_taken, roles_of
from stoker.graph.relationships.parts import Part, Parts
from stoker.hot.diagnostics import Diagnostic
from stoker.hot.expressions import value_of
from stoker.hot.values import UNKNOWN, Unknown, leaves, marks, reveal, same
from stoker.plugin.catalog import LINKS, Catalog
from stoker.plugin.relationship import ENDS, fed_property

_End = Mapping[str, Any]
"""One end of a link: its `id`, `name` and `address`, and whatever else it lends."""

_WAITING: _End = {"id": Unknown.PENDING}
_SERVERS = "servers"


class _Unlinkable(Exception):
    pass


class Ends:
    def __init__(self, stored: Stored, catalog: Catalog) -> None:
        self._stored, self._parts = stored, Parts(stored, catalog)

    def properties(self, node: ResourceNode) -> dict[str, Any]:
        """Return the properties that a node's relationships give it, and report problems."""
        given: dict[str, Any] = {}
        for link in node.links:
            try:
                self._add(given, node, link)
            except _Unlinkable as error:
                place = link.written.place.key()
                node.scope.report(Diagnostic(str(error), place, kind="relationship"))
                self._add(given, node, link, UNKNOWN)
        return given

    def of_member(self, node: ResourceNode, member: ResourceNode) -> dict[str, Any] | None:
        """Return those entries of a group of links that one member of its source stands for."""
        link, part = node.links[0], self._parts.of(member)
        options = {key: value_of(value, node.scope) for key, value in link.written.options.items()}
        try:
            target = self._one(node, link, "target")
            found = dict(self._within(link, "source", part, (member.name,)))
        except _Unlinkable:
            return None
        given = {key: _given(link, end, target, options) for key, end in found.items()}
        return None if part.unavailable or marks(given).unknown else given

    def _add(
        self, given: dict[str, Any], node: ResourceNode, link: Link, blank: Unknown | None = None
    ) -> None:
        kind = link.resolved.kind
        options = {key: value_of(value, node.scope) for key, value in link.written.options.items()}
        if feeds := fed_property(kind):
            found = blank or self._many(node, link, "target")
            known = given.setdefault(feeds, {})
            if isinstance(found, Unknown) or isinstance(known, Unknown):
                given[feeds] = found if isinstance(found, Unknown) else known
                return
            name = link.target.name if link.target else "outside"
            for key, end in found.items():
                values = _given(link, {}, {**end, "name": name}, options)
                known[name if key == name else f"{name}-{key}"] = values
        elif node.target and node.target.implementation == LINKS:
            target = {"id": blank} if blank else self._one(node, link, "target")
            found = blank or self._many(node, link, "source")
            given["type"], given["links"] = link.type, found
            if not isinstance(found, Unknown):
                given["links"] = {k: _given(link, end, target, options) for k, end in found.items()}
        else:
            source, target = ({"id": blank} if blank else self._one(node, link, e) for e in ENDS)
            given |= _given(link, source, target, options)

    def _one(self, node: ResourceNode, link: Link, end: str) -> _End:
        holder = link.at(end)
        if holder is None:
            return self._outside(_named(node, link))
        roles = roles_of(link, end)
        if end == "target" and _role(holder) in roles[1:]:  # a load balancer means its one pool
            better = [need for need in node.needs if _role(need) == roles[0]]
            holder = better[0] if len(better) == 1 else holder
        part = self._parts.of(holder)
        if part.unavailable:
            return {"id": UNKNOWN}
        if part.role in roles and "id" in (lent := part.lent()) and part.properties:
            return {"name": part.name, **lent}  # it only stands for another, which is ready
        if part.result is None:
            return _WAITING
        if not roles or part.role in roles or (end == "source" and part.is_template):
            return _end(link, part, part.name, end)
        for role in roles:
            fitting = [each for each in part.everything() if each.role == role and each.result]
            named = [each for each in fitting if same(_id_of(each), _id_of(part))]
            if len(chosen := named or fitting) == 1:
                return _end(link, chosen[0], part.name, end)
        raise _Unlinkable(misfit(link, end, part.name, f"{part.type}, without exactly one", None))

    def _many(self, node: ResourceNode, link: Link, end: str) -> dict[str, _End] | Unknown:
        holder = link.at(end)
        if holder is None:
            return self._all_outside(_named(node, link))
        if not holder.done and holder.entered is None:
            return Unknown.PENDING
        part = self._parts.of(holder)
        if part.unavailable:
            return UNKNOWN
        found = dict(self._within(link, end, part, ()))
        return {k: e for k, e in found.items() if not (holder.done and e is _WAITING)}

    def _within(
        self, link: Link, end: str, part: Part, path: tuple[str, ...]
    ) -> Iterator[tuple[str, _End]]:
        """The ends of a relationship's own end, or of a group's member."""
        roles, key = roles_of(link, end), "-".join(path) or part.name
        whole = not roles or (end == "source" and address_output(link, part.outputs))
        if part.is_group:
            for member in part.inside:
                yield from self._within(link, end, member, (*path, member.name))
        elif part.result is None and (whole or not part.inside):
            yield key, _WAITING
        elif whole or part.role in roles:
            yield key, _end(link, part, key, end)
        elif part.is_template:
            yield from self._hosts(link, end, part, path)
        else:
            raise _Unlinkable(misfit(link, end, key, part.type, part.role))

    def _hosts(
        self, link: Link, end: str, template: Part, path: tuple[str, ...]
    ) -> Iterator[tuple[str, _End]]:
        """Return the servers in a nested template, or in its output `servers`, once it is ready."""
        role, ready = roles_of(link, end)[0], template.result is not None
        if ready and link.written.address_from and end == "source":
            raise _Unlinkable(f'{template.type} has no output "{link.written.address_from}"')
        output = template.outputs.get(_SERVERS) if role == "server" else None
        listed = None if output is None or marks(output).unknown else list(leaves(reveal(output)))
        found = dict(_descend(link, end, template, path, role, ready=ready))
        if listed is not None and ready:
            found = {key: each for key, each in found.items() if reveal(each["id"]) in listed}
        yield from found.items()
        inside = {str(reveal(_id_of(part))) for part in template.everything()}
        for server in (each for each in listed or () if type(each) is str and each not in inside):
            yield "-".join((*path, server)), self._outside(server) if ready else _WAITING
        if (
            ready
            and not found
            and not listed
            and not any(p.is_group for p in template.everything())
        ):
            what = f"{template.type}, which holds none"
            raise _Unlinkable(misfit(link, end, "-".join(path) or template.name, what, None))

    def _all_outside(self, value: Any) -> dict[str, _End] | Unknown:
        if marks(value).unknown:
            return value if type(value) is Unknown else UNKNOWN
        return {str(each): self._outside(each) for each in leaves(reveal(value)) if each}

    def _outside(self, reference: Any) -> _End:
        """An end that is given by its id. It lends what it can, if it is of this root stack."""
        known = self._stored.by_reference(reference) if type(reference) is str else None
        lent = self._parts.from_store(known, done=True).lent() if known else {}
        return {"id": reference, **lent}


def _descend(
    link: Link, end: str, holder: Part, path: tuple[str, ...], role: str, *, ready: bool
) -> Iterator[tuple[str, _End]]:
    for part in holder.inside:
        here = (*path, part.name)
        is_ready = part.result is not None and (ready or holder.is_group)
        if part.inside:
            yield from _descend(link, end, part, here, role, ready=is_ready)
        elif part.role == role and not part.is_group:
            key = "-".join(here)
            yield key, _end(link, part, key, end) if is_ready else _WAITING


def _role(node: ResourceNode) -> str | None:
    return node.target.role if node.target else None


def _named(node: ResourceNode, link: Link) -> Any:
    other = link.written.other
    return other if isinstance(other, str) else value_of(other, node.scope)


def _id_of(part: Part) -> Any:
    return part.result.reference() if part.result else None


def _end(link: Link, part: Part, name: str, end: str) -> _End:
    found = {"id": _id_of(part), "name": name, **part.lent()}
    if part.is_template:
        output = (end == "source" and link.written.address_from) or "address"
        servers = (each for each in part.everything() if each.role == "server")
        first = next((server.lent().get("address") for server in servers), None)
        found["address"] = part.outputs.get(output, first)
    return found


def _given(link: Link, source: _End, target: _End, options: Mapping[str, Any]) -> dict[str, Any]:
    offered = {**target, **source}
    for name, end in zip(ENDS, (source, target), strict=True):
        blank = end["id"] if end.keys() == {"id"} and type(end["id"]) is Unknown else None
        offered |= {f"{name}_{key}": end.get(key, blank) for key in ("name", "address")}
    takes = {*names_taken(link.resolved)} - {"id", "name", "address"}
    given = {
        key: value for key, value in offered.items() if key in takes and value not in (None, "")
    }
    given |= {name: end["id"] for name, end in zip(ENDS, (source, target), strict=True) if end}
    return given | {key: value for key, value in options.items() if value is not None}
