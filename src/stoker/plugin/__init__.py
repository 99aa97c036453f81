"""The public interface for resource types and clouds.

The names in `__all__` are kept working in every release; the modules that define them are
private. A type sees its properties and a `Context`, never the store or the graph.
docs/extending.md shows how to write one.
"""

from stoker.backoff import back_off
from stoker.hot.constraints import AllowedPattern, AllowedValues, CustomConstraint, Length, Range
from stoker.plugin.autoscaler import AutoscalerType, Demand
from stoker.plugin.cloud import Cloud, CloudSettings, Requirement
from stoker.plugin.context import Context, Resize, Services
from stoker.plugin.coordination import AnswerTooLarge, Leases, Mailbox
from stoker.plugin.group import Batch, Expansion, GroupState, GroupType, Member, Members
from stoker.plugin.outcomes import Failure, Gone, NotReady, Observed, Ready, Retry
from stoker.plugin.relationship import RelationshipType
from stoker.plugin.remote import Credentials, Location, Login, Made, RemoteCloud, SignedRequest
from stoker.plugin.resource import Attribute, Change, Problem, ResourceType, Sibling, Siblings
from stoker.plugin.schema import Schema, declared_properties, prop
from stoker.plugin.snapshot import Snapshot

__all__ = [
    "AllowedPattern",
    "AllowedValues",
    "AnswerTooLarge",
    "Attribute",
    "AutoscalerType",
    "Batch",
    "Change",
    "Cloud",
    "CloudSettings",
    "Context",
    "Credentials",
    "CustomConstraint",
    "Demand",
    "Expansion",
    "Failure",
    "Gone",
    "GroupState",
    "GroupType",
    "Leases",
    "Length",
    "Location",
    "Login",
    "Made",
    "Mailbox",
    "Member",
    "Members",
    "NotReady",
    "Observed",
    "Problem",
    "Range",
    "Ready",
    "RelationshipType",
    "RemoteCloud",
    "Requirement",
    "Resize",
    "ResourceType",
    "Retry",
    "Schema",
    "Services",
    "Sibling",
    "Siblings",
    "SignedRequest",
    "Snapshot",
    "back_off",
    "declared_properties",
    "prop",
]
