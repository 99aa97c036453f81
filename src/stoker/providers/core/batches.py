"""`update_policy`: how many of a group's members are made or changed at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from stoker.plugin import Batch, Expansion, GroupState, Member, Range, Schema, prop


class Batches(Schema):
    max_batch_size: int = prop("How many at a time.", default=1, constraints=[Range(1)])
    pause_time: float = prop("Seconds between batches.", default=0, constraints=[Range(0)])


class Rolling(Batches):
    min_in_service: int = prop(
        "How many must serve throughout. Extra members are made if need be.",
        default=0,
        constraints=[Range(0)],
    )


class UpdatePolicy(Schema):
    rolling_update: Rolling | None = prop("How members are changed.")
    batch_create: Batches | None = prop("How a new group's members are made.")


def paced(
    members: Sequence[Member],
    data: Mapping[str, Any],
    state: GroupState,
    rolling: Rolling | None = None,
) -> Expansion:
    """Set the batches. Among peers either policy limits every change, to keep a quorum."""
    policy: UpdatePolicy = state.policy
    rolling = rolling or policy.rolling_update
    joins, changes = (
        Batch(p.max_batch_size, p.pause_time) if p else None for p in (policy.batch_create, rolling)
    )
    if state.has_peers:
        joins, changes = joins or changes, changes or joins
    elif state.founded:
        joins = None
    return Expansion(members, data, joins, changes, rolling.min_in_service if rolling else 0)
