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
        return _publish(ctx, props, {}, props) if ctx.data.get("ours") else Ready()

    def adopt(self, ctx: Context, props: Properties) -> Ready | NotReady:
        """With the operator's login this creates the keys, since nothing shows who owns them."""
        if not ctx.progress:
            keys = () if props.connection else flattened(props.values, _prefix(props))
            ctx.data = {"ours": sorted(keys)}
        return self.update(ctx, props, props)

    def collides(self, props: Properties, old: Properties) -> bool:
        keys, before = (flattened(each.values, _prefix(each)) for each in (props, old))
        return not keys.keys().isdisjoint(before)


def _prefix(props: Tree.Properties) -> str:
    return props.prefix.rstrip("/") + "/"


def _publish(
    ctx: Context, props: Tree.Properties, desired: Mapping[str, bytes], old: Tree.Properties
) -> Ready | NotReady:
    """Write the keys, after storing which are ours and that a write may be in flight."""
    from stoker.etcd.reading import MARKS

    prefix, ours = _prefix(props), set(ctx.data.get("ours", ()))
    mark = f"{prefix}{MARKS}{ctx.token}"
    with connect(ctx, props, props.connection) as etcd:
        real, revision = etcd.under(prefix)
        if ctx.data.setdefault("cluster", etcd.cluster) != etcd.cluster:  # or a restored copy
            ours -= _differing(flattened(old.values, prefix), real)
        new = {key: desired[key] for key in ctx.progress.get("new", ()) if key in desired}
        ours -= _differing(new, real)  # someone was quicker
        ctx.data |= {"ours": sorted(ours), "cluster": etcd.cluster}
        if others := sorted((desired.keys() - ours) & real.keys()):
            ctx.data["ours"] = sorted(ours & real.keys())
            raise Failure(f"the key {others[0]} is not this resource's, and is left alone")
        if "doubt" not in ctx.progress:
            ctx.id, ctx.progress["doubt"] = ctx.id or ctx.token, ctx.data.get("writing", False)
            ctx.progress["new"] = sorted(desired.keys() - ours)
            ctx.data |= {"ours": sorted(ours | desired.keys()), "writing": True}
            return NotReady(0)
        changes: _Changes = {key: value for key, value in desired.items() if real.get(key) != value}
        changes |= dict.fromkeys(sorted((ours & real.keys()) - desired.keys()))
        if ctx.progress["doubt"] and (key := next(iter(desired), None)):
            changes[key] = desired[key]  # so that a write which is still on its way is refused
        if changes or mark in real:
            revision = _write(
                etcd, _batches(changes, mark, mark in real, revision), prefix, revision
            )
            ctx.data["revision"] = revision
    ctx.data |= {"ours": sorted(desired), "writing": False}
    return Ready({"revision": ctx.data.get("revision", revision)})


def _differing(values: Mapping[str, bytes], real: Mapping[str, bytes]) -> set[str]:
    return {key for key, value in values.items() if real.get(key, value) != value}


def _batches(changes: _Changes, mark: str, is_marked: bool, revision: int) -> list[_Changes]:
    batches: list[_Changes] = [{}]
    size = 0
    for key, value in changes.items():
        size += (own := len(key) + len(value or b""))
        if len(batches[-1]) == _MOST_STEPS or size > LARGEST_WRITE:
            batches.append({})
            size = own
        batches[-1][key] = value
    if len(batches) > 1 and not is_marked:
        batches[0][mark] = str(revision).encode()
    if len(batches) > 1 or is_marked:
        batches[-1][mark] = None
    return batches


def _write(etcd: Gateway, batches: list[_Changes], prefix: str, revision: int) -> int:
    for batch in batches:
        if (written := etcd.write(batch, prefix, revision)) is None:
            raise Retry("another writer has changed a key under the prefix")
        revision = written
    return revision
