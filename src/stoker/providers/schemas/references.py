"""Properties that name something in the cloud."""

from __future__ import annotations

from typing import Any

from stoker.plugin import CustomConstraint, prop


def an_id(description: str, constraint: str, **options: Any) -> Any:
    return prop(description, constraints=[CustomConstraint(constraint)], **options)
