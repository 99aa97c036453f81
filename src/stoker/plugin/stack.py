"""A nested stack whose template is one of its properties. This is not public."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from stoker.plugin.resource import ResourceType

REGION = "RegionOne"


@dataclass(frozen=True)
class Nested:
    template: str
    is_text: bool
    """Otherwise `template` is the name of a file."""
    written_at: str
    parameters: Any


class StackType(ResourceType):
    virtual = True
    refers_by_arn: ClassVar[bool] = False

    def nested(self, props: Any) -> Nested:
        raise NotImplementedError

    def locate(self, path: Sequence[Any]) -> list[Any] | None:
        """Where an attribute is: `["name"]`, or `["outputs", ...]`. None if there is no such."""
        raise NotImplementedError
