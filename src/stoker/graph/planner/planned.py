"""A plan as data: the step for each resource, with its reasons."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from stoker.graph.model.blueprint import Blueprint
from stoker.graph.model.desired import Desired
from stoker.graph.model.nodes import ResourceNode, Scope
from stoker.graph.planner.harm import Harm
from stoker.graph.planner.outputs import ChangedOutput
from stoker.graph.planner.steps import Action, Cause
from stoker.hot.diagnostics import Invalid, Report
from stoker.hot.scrubber import StackScrubber
from stoker.instance import Instance


@dataclass(frozen=True)
class Planned:
    path: tuple[str, ...]
    type: str
    action: Action
    causes: tuple[Cause, ...] = ()
    reason: str = ""
    certain: bool = True
    deletes_first: bool = False
    is_scope: bool = False
    instance: Instance | None = None
    node: ResourceNode | None = None
    desired: Desired | None = None
    harm: Harm = Harm.NONE
    """What it does, or may do, to the resource's current instance."""
    members_unknown: bool = False
    """It is a group or a nested stack that may turn out to lose anything that is in it."""
    origin: tuple[str, ...] = ()
    """The path that it has moved from."""


@dataclass
class Plan:
    blueprint: Blueprint
    root: Scope
    resources: list[Planned] = field(default_factory=list)
    """Every resource, those that are kept too."""
    reports: list[Report] = field(default_factory=list)
    outputs: list[ChangedOutput] = field(default_factory=list)
    digest: str = ""
    """What an update sends back, to be held to this plan."""
    scrubber: StackScrubber = field(default_factory=StackScrubber)

    def shown(self, value: Any) -> Any:
        """One of its values, with secrets masked even where they have lost their mark."""
        return self.scrubber.originals.mask(value)

    @property
    def changes(self) -> list[Planned]:
        return [planned for planned in self.resources if planned.action is not Action.KEEP]

    def checked(self) -> Plan:
        """Raises Invalid if there is an error."""
        if any(report.severity == "error" for report in self.reports):
            raise Invalid(self.reports)
        return self
