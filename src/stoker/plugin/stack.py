"""A nested stack whose template is one of its properties. This is not public."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from stoker.plugin.resource import ResourceType

REGION = "region"
"""The key of a region in a location, and in the data of a nested stack that names one."""


def no_region(name: str) -> str:
    """Heat's words, which its clients match."""
    return (
        f'Cannot establish connection to Heat endpoint at region "{name}" due to '
        f'"public endpoint for orchestration service in {name} region not found"'
    )


@dataclass(frozen=True)
class Nested:
    template: str
    is_text: bool
    """Otherwise `template` is the name of a file."""
    written_at: str
    parameters: Any
    region: str = ""


class StackType(ResourceType):
    virtual = True
    refers_by_arn: ClassVar[bool] = False

    def nested(self, props: Any) -> Nested:
        raise NotImplementedError

    def locate(self, path: Sequence[Any]) -> list[Any] | None:
        """Where an attribute is: `["name"]`, or `["outputs", ...]`. None if there is no such."""
        raise NotImplementedError
