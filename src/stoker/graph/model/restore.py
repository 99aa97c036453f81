"""What a restore brings back besides a template and its values."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


def key_of(path: Sequence[str]) -> str:
    """A path as a key of stored JSON. Names may hold dots."""
    return json.dumps(list(path))


@dataclass(frozen=True)
class Restore:
    """It is plain JSON, and is stored in its operation's options."""

    id: str = ""
    """Differs for each request, so that one snapshot can be restored twice."""
    snapshot_id: str = ""
    disks: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By path: the resource's `implementation`, and the fields of its `snapshot`."""
    diskless: Sequence[str] = ()
    """The paths of those that had no disk of their own to save."""
    groups: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By path: the group's stored data, which names its members."""

    def source_for(self, path: Sequence[str], implementation: str) -> dict[str, Any]:
        disk = self.disks.get(key_of(path)) if self.disks else None
        if disk is None or disk["implementation"] != implementation:
            return {}
        return {"restore": self.id, "snapshot": disk["snapshot"]}

    def group_data(self, path: Sequence[str]) -> Mapping[str, Any] | None:
        return self.groups.get(key_of(path)) if self.groups else None


NO_RESTORE = Restore()
