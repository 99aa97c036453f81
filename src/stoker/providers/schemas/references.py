"""Properties that name something in the cloud."""

from __future__ import annotations

from typing import Any

from stoker.plugin import CustomConstraint, prop


def an_id(description: str, constraint: str, **options: Any) -> Any:
    """A property whose value is the name or the id of what `constraint` looks up."""
    return prop(description, constraints=[CustomConstraint(constraint)], **options)
