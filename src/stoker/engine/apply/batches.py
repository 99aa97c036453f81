"""The rules for which members of a group may change together. They are pure, and tested as a table.

A new rule for batches goes in `admit`, and any fact that it needs is a field of `Candidate`.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import NamedTuple

from stoker.plugin import Expansion


@dataclass
class Batch:
    members: set[str] = field(default_factory=set)
    taken: int = 0
    """How many of its members count against its size."""
    only_new: bool = False
    """New members come first, so that they serve before any other is disturbed."""
    only_unverified: bool = False
    """Then come those whose last change has not passed its monitor, since they may be down."""
    not_before: float = 0
    pause: float = 0
    """The seconds to wait after it."""


class Candidate(NamedTuple):
    """A member that has something to change."""

    exists: bool
    out_of_service: bool = False
    has_peers: bool = False
    surged: bool = False
    """Its group has its surge members already."""
    unverified: bool = False
    follows_host: bool = False
    """It is software whose server has been replaced, in a batch of the server's own group."""


class Admission(enum.Enum):
    ADMIT = enum.auto()
    EXEMPT = enum.auto()
    """It changes now, and takes no place in the batch."""
    LATER_BATCH = enum.auto()
    SURGE_FIRST = enum.auto()
    AFTER_PAUSE = enum.auto()


def admit(member: Candidate, batch: Batch, group: Expansion, now: float) -> Admission:
    pace = group.changes if member.exists else group.joins
    if pace is None or member.out_of_service or member.follows_host:
        return Admission.EXEMPT
    size = pace.size
    if member.exists and member.has_peers:  # a cluster cannot surge, so its batches shrink
        size = max(1, min(size, len(group.members) - group.min_in_service))
    others_first = batch.only_new or (batch.only_unverified and not member.unverified)
    if batch.taken >= size or (member.exists and others_first):
        return Admission.LATER_BATCH
    if member.exists and not (member.surged or member.has_peers) and surge(group) > 0:
        return Admission.SURGE_FIRST
    return Admission.AFTER_PAUSE if now < batch.not_before else Admission.ADMIT


def surge(group: Expansion) -> int:
    """How many extra members keep `min_in_service` serving while a batch changes."""
    count, size = len(group.members), group.changes.size if group.changes else 0
    return min(group.min_in_service, count) + min(size, count) - count
