"""Which keys in etcd are a tree's own. A value proves nothing, since two trees may give the same.

A key is the tree's if it is still the one that the tree made, which its creation revision shows.
So that this is known even when etcd's answer is lost, a transaction that makes keys also writes
the tree's mark, which stays until the outcome is stored.

`ctx.data` has `ours`, the keys that it has or is making; `new`, those that it is making; and
`seen`, the revision at which the others were last known to be its own.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from stoker.plugin import Context, Leases

if TYPE_CHECKING:
    from stoker.etcd.gateway import Entry


def disowned(
    ctx: Context,
    cluster: str | None,
    prefix: str,
    found: tuple[Mapping[str, Entry], int],
    mark: str,
    written: Mapping[str, bytes],
) -> set[str]:
    """Those of `ours` that exist and are someone else's. `written` has their last values."""
    data, (real, revision) = ctx.data, found
    rivals = _register(ctx, cluster, prefix)
    seen = data.get("seen", revision)
    is_copy = data.get("cluster", cluster) != cluster or revision < seen
    is_adopted_from_the_living = "cluster" not in data and _digest(ctx.id or "") in rivals
    if is_copy or is_adopted_from_the_living:
        seen = 0
    if mark in real:
        seen = max(seen, real[mark].modified)
    doubtful = {key for key in data.get("ours", ()) if key in real and real[key].created > seen}
    if rivals:
        return doubtful
    # With no other tree near, a key that was put back by hand, or copied, is still this one's.
    differing = {key for key in doubtful if is_copy and real[key].value != written.get(key)}
    return differing | doubtful.intersection(data.get("new", ()))


def leave(ctx: Context) -> None:
    if "cluster" in ctx.data:
        _trees(ctx, ctx.data["cluster"]).give_back()


def _register(ctx: Context, cluster: str | None, prefix: str) -> set[str]:
    """Returns the ids of the other trees whose prefix is this one, or lies above or below it.

    A lease is "TOKEN ID FOLDER...". It is stored in clear, so it holds only hashes of names.
    """
    if ctx.data.get("cluster", cluster) != cluster:
        leave(ctx)
    folders = [_digest(prefix[: at + 1]) for at, each in enumerate(prefix) if each == "/"][:100]
    trees = _trees(ctx, cluster)
    trees.take([" ".join([ctx.token, _digest(ctx.id or ctx.token), *folders])])
    others = (lease.split() for lease, by in trees.holders(living=True).items() if by != ctx.token)
    return {its[1] for its in others if its[-1] in folders or folders[-1] in its[2:]}


def _trees(ctx: Context, cluster: str | None) -> Leases:
    return ctx.stoker.leases(f"etcd {cluster}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
