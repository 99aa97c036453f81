"""The saved disk of one resource."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(kw_only=True)
class Snapshot:
    """Changes to `id` and `data` are stored when `snapshot` returns, however it ends."""

    token: str
    """Unique to this snapshot, and committed before the first call. Put it on what is saved."""
    final: bool = False
    """It is for `deletion_policy: Snapshot`, so it outlives the stack and belongs to the user."""
    id: str | None = None
    """The id of what is saved, such as an image or a backup."""
    data: dict[str, Any] = field(default_factory=dict)
    """JSON data for the restore. The API shows it in the snapshot's `resource_data`."""
