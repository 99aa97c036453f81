"""Stoker::Etcd::Tree."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from stoker.plugin import (
    Attribute,
    Context,
    Failure,
    Length,
    NotReady,
    Observed,
    Problem,
    Ready,
    ResourceType,
    Retry,
    prop,
)
from stoker.providers.etcd import ownership
from stoker.providers.etcd.cluster import Cluster, bad_endpoints, connect
from stoker.providers.etcd.keys import LARGEST_WRITE, as_found, flattened
from stoker.providers.outside.connections import connection_property, one_way

if TYPE_CHECKING:
    from stoker.etcd.gateway import Gateway

_MOST_STEPS = 120
"""etcd takes at most 128 operations in a transaction."""
_Changes = dict[str, bytes | None]


class Tree(ResourceType):
    """A map, published as keys in etcd. It changes and removes only the keys that it made."""

    class Properties(Cluster):
        prefix: str = prop("What each key starts with.", constraints=[Length(1)], replaces=True)
        values: dict[str, Any] = prop("A nested map. A list is one key, as JSON; null is no key.")
        connection: str | None = connection_property()

    attributes: ClassVar = {"revision": Attribute("etcd's revision at its last write.", "integer")}
    expendable = connects = True

    def check(self, props: Properties) -> Iterator[Problem]:
        yield from one_way(props, "endpoints", "tls", "auth")
        yield from bad_endpoints(props)

    def create(self, ctx: Context, props: Properties) -> Ready | NotReady:
        return self.update(ctx, props, props)

    def find(self, ctx: Context, props: Properties) -> None:
        return None  # its id is stored before any key is written

    def observe(self, ctx: Context, props: Properties) -> Observed:
        with connect(ctx, props, props.connection) as etcd:
            real = etcd.under(_prefix(props))[0]
        return Observed(properties={"values": as_found(props.values, _prefix(props), real)})

    def update(self, ctx: Context, props: Properties, old: Properties) -> Ready | NotReady:
        return _publish(ctx, props, flattened(props.values, _prefix(props)), old)

    def delete(self, ctx: Context, props: Properties) -> Ready | NotReady:
        has_written = ctx.data.get("ours") or ctx.data.get("writing")
        answer = _publish(ctx, props, {}, props) if has_written else Ready()
        if isinstance(answer, Ready):
            ownership.leave(ctx)
        return answer

    def adopt(self, ctx: Context, props: Properties) -> Ready | NotReady:
        """With the operator's login this creates the keys, since nothing shows who owns them."""
        if not ctx.progress:
            keys = () if props.connection else flattened(props.values, _prefix(props))
            listed, seen = ctx.data.get("ours"), ctx.data.get("seen")
            ctx.data = {"ours": sorted(keys)}
            if type(listed) is not list or not {*map(str, listed)} >= {*keys}:
                ctx.data["seen"] = 0  # no abandoned tree is said to have made them
            elif type(seen) is int:
                ctx.data["seen"] = seen
            ctx.progress["began"] = True
        return self.update(ctx, props, props)

    def collides(self, props: Properties, old: Properties) -> bool:
        keys, before = (flattened(each.values, _prefix(each)) for each in (props, old))
        return not keys.keys().isdisjoint(before)


def _prefix(props: Tree.Properties) -> str:
    return props.prefix.rstrip("/") + "/"


def _publish(
    ctx: Context, props: Tree.Properties, desired: Mapping[str, bytes], old: Tree.Properties
) -> Ready | NotReady:
    """Write the keys. Which are ours is stored before each write, and before the mark goes."""
    from stoker.etcd.reading import MARKS

    prefix, data = _prefix(props), ctx.data
    mark = f"{prefix}{MARKS}{ctx.token}"
    with connect(ctx, props, props.connection) as etcd:
        real, revision = found = etcd.entries(prefix)
        written, before = flattened(old.values, prefix), set(data.get("ours", ()))
        ours = before - ownership.disowned(ctx, etcd.cluster, prefix, found, mark, written)
        others = sorted((desired.keys() - ours) & real.keys())
        ours |= set() if others else desired.keys()
        new = sorted(ours - real.keys())
        is_stored = "doubt" in ctx.progress and ours == before and {*new} <= {*data.get("new", ())}
        data |= {"ours": sorted(ours), "new": new, "seen": revision, "cluster": etcd.cluster}
        if others:
            raise Failure(f"the key {others[0]} is not this resource's, and is left alone")
        if not is_stored:
            ctx.id = ctx.id or ctx.token
            ctx.progress.setdefault("doubt", data.get("writing", False))
            data["writing"] = True
            return NotReady(0)
        changes: _Changes = {
            key: value
            for key, value in desired.items()
            if key not in real or real[key].value != value
        }
        changes |= dict.fromkeys(sorted((ours & real.keys()) - desired.keys()))
        if ctx.progress["doubt"] and (key := next(iter(desired), None)):
            changes[key] = desired[key]  # so that a write which is still on its way is refused
        if changes:
            began = real[mark].value if mark in real else str(revision).encode()
            batches = _batches(changes)
            is_marked = mark in real or len(batches) > 1 or not desired.keys().isdisjoint(new)
            marked = [batch | {mark: began} for batch in batches] if is_marked else batches
            data["revision"] = data["seen"] = _write(etcd, marked, prefix, revision)
            data["ours"], data["new"], ctx.progress["doubt"] = sorted(desired), [], False
            if is_marked:
                return NotReady(0)
        elif mark in real:
            _write(etcd, [{mark: None}], prefix, revision)
    data |= {"ours": sorted(desired), "new": [], "writing": False}
    return Ready({"revision": data.get("revision", revision)})


def _batches(changes: _Changes) -> list[_Changes]:
    batches: list[_Changes] = [{}]
    size = 0
    for key, value in changes.items():
        size += (own := len(key) + len(value or b""))
        if len(batches[-1]) == _MOST_STEPS or size > LARGEST_WRITE:
            batches.append({})
            size = own
        batches[-1][key] = value
    return batches


def _write(etcd: Gateway, batches: list[_Changes], prefix: str, revision: int) -> int:
    for batch in batches:
        if (written := etcd.write(batch, prefix, revision)) is None:
            raise Retry("another writer has changed a key under the prefix")
        revision = written
    return revision
