"""A stack's id, name and project, and the pseudo parameters that give them to its template."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from stoker.hot.template import Template
from stoker.hot.values import UNKNOWN


@dataclass(frozen=True)
class Identity:
    """A stack's names. In a plan, those of a stack that does not exist yet are UNKNOWN."""

    id: Any = UNKNOWN
    name: Any = UNKNOWN
    project: Any = UNKNOWN

    @property
    def arn(self) -> Any:
        if UNKNOWN in (self.id, self.name, self.project):
            return UNKNOWN
        return f"arn:openstack:heat::{self.project}:stacks/{self.name}/{self.id}"

    def pseudo_parameters(self, template: Template) -> dict[str, Any]:
        if template.version.is_hot:
            names = ("OS::stack_id", "OS::stack_name", "OS::project_id")
            return dict(zip(names, (self.id, self.name, self.project), strict=True))
        region = "ap-southeast-1"  # Heat's constant
        return {"AWS::StackId": self.arn, "AWS::StackName": self.name, "AWS::Region": region}
