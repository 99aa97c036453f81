"""CloudFormation's groups, launch configuration and scaling policy, on OS::Heat's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from stoker.plugin import (
    AllowedPattern,
    AllowedValues,
    Attribute,
    Batch,
    Context,
    Expansion,
    Failure,
    GroupState,
    Member,
    Members,
    Problem,
    Range,
    Ready,
    ResourceType,
    Schema,
    prop,
)
from stoker.providers.core import autoscaling_group, scaling_policy
from stoker.providers.schemas.ec2 import GROUP_TAGS, Launch, Pair, check_launch
from stoker.providers.schemas.layer import not_in_heat, unimplemented
from stoker.providers.schemas.references import an_id

_INSTANCE, _CONFIGURATION = "AWS::EC2::Instance", "AWS::AutoScaling::LaunchConfiguration"
_COPIED = ("ImageId", "InstanceType", "KeyName", "SecurityGroups")
_DURATION = r"PT(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9})S)?"
_ADJUSTMENTS = {
    "ChangeInCapacity": "change_in_capacity",
    "ExactCapacity": "exact_capacity",
    "PercentChangeInCapacity": "percent_change_in_capacity",
}


def _model_instance() -> Any:
    return prop(
        f"An {_INSTANCE} of the template, whose image, flavor, key and groups are used.",
        replaces=True,
        verbatim=True,
    )


def _copied_from(instance: Any) -> dict[str, Any]:
    return {name: instance["properties"].get(name) for name in _COPIED} if instance else {}


class LaunchConfiguration(ResourceType):
    """What the members of a group are made from. Its metadata is theirs."""

    class Properties(Launch):
        ImageId: str | None = an_id("The image to boot.", "glance.image", replaces=True)
        InstanceType: str | None = an_id("The flavor.", "nova.flavor", replaces=True)
        InstanceId: str | None = _model_instance()

    virtual = expendable = True
    embeds: ClassVar = {"InstanceId": _INSTANCE}

    def check(self, props: Properties) -> Iterator[Problem]:
        if not (props.has("InstanceId") or (props.has("ImageId") and props.has("InstanceType"))):
            yield Problem("", "without InstanceId, it needs ImageId and InstanceType")
        yield from check_launch(props)

    def create(self, ctx: Context, props: Properties) -> Ready:
        ctx.id = ctx.physical_name
        return Ready()


class RollingUpdate(Schema):
    MinInstancesInService: int = prop(
        "How many must serve throughout.", default=0, constraints=[Range(0)]
    )
    MaxBatchSize: int = prop("How many at a time.", default=1, constraints=[Range(1)])
    PauseTime: str = prop(
        "The pause between batches.",
        default="PT0S",
        constraints=[AllowedPattern(_DURATION, "PauseTime must be like PT1M30S")],
    )


class Placed(Schema):
    AvailabilityZones: list[Any] = prop(
        "As in Heat, it places no member, and a change replaces the group.", replaces=True
    )
    LoadBalancerNames: list[Any] | None = prop("Not supported: use member_of.", replaces=True)
    Tags: list[Pair] | None = prop("The members' metadata.", replaces=True, verbatim=True)


class _Group(autoscaling_group.AutoScalingGroup):
    attributes: ClassVar = {
        "InstanceList": Attribute("The members' addresses, with commas between.", "string")
    }
    embeds: ClassVar = {"LaunchConfigurationName": _CONFIGURATION}
    own_tags: ClassVar[Sequence[str]] = ()

    def check(self, props: Any) -> Iterator[Problem]:
        if props.has("LoadBalancerNames"):
            hint = "give the group the relationship member_of"
            message = "LoadBalancerNames is not supported"
            yield Problem("LoadBalancerNames", message, hint, undeployable=True)

    def launch(self, props: Any) -> tuple[dict[str, Any], Any]:
        """The members' properties and metadata."""
        configuration = props.entries("LaunchConfigurationName")
        own = {k: v for k, v in configuration["properties"].items() if v is not None}
        model = own.pop("InstanceId", None)
        return _copied_from(model if type(model) is dict else None) | own, configuration["metadata"]

    def member(self, name: str, props: Any, state: GroupState) -> Member:
        properties, metadata = self.launch(props)
        tags = props.Tags or []
        if type(tags) is list:  # it may not be known yet
            metered = any(type(e) is dict and str(e["Key"]).startswith("metering.") for e in tags)
            keys = (*GROUP_TAGS[: not metered], *self.own_tags)
            tags = [*tags, *({"Key": key, "Value": state.reference} for key in keys)]
        return Member(name, _INSTANCE, properties | {"Tags": tags}, metadata, skip_nulls=True)

    def paced(self, members: list[Member], data: Any, props: Any, state: GroupState) -> Expansion:
        """With no policy, all are changed at once."""
        if (given := state.policy.rolling) is None:
            return Expansion(members, data)
        parts = re.fullmatch(_DURATION, given.PauseTime)
        hours, minutes, seconds = (
            (int(part or 0) for part in parts.groups()) if parts else (0, 0, 0)
        )
        if (pause := 3600 * hours + 60 * minutes + seconds) > 3600:
            raise Failure("Maximum PauseTime is 1 hour.")
        batch = Batch(given.MaxBatchSize, pause)
        joins = batch if state.has_peers else None
        return Expansion(members, data, joins, batch, given.MinInstancesInService)

    def read(self, members: Members, attribute: str, path: Sequence[Any]) -> Any:
        if attribute != "InstanceList":
            return super().read(members, attribute, path)
        return members.join([members.attribute(name, ["PublicIp"]) for name in members.names], ",")


class InstanceGroup(_Group):
    """A fixed number of AWS::EC2::Instance, made from a launch configuration."""

    class Properties(Placed):
        LaunchConfigurationName: str = prop("The launch configuration.", verbatim=True)
        Size: int = prop("How many members.", constraints=[Range(0)])

        min_size = max_size = desired_capacity = property(lambda self: self.Size)

    class Policy(Schema):
        rolling: RollingUpdate | None = prop("How members are changed.", name="RollingUpdate")

    def cooldown(self, props: Any) -> float:
        return 0


class AutoScalingGroup(_Group):
    """A group of AWS::EC2::Instance, whose number scaling policies change."""

    class Properties(Placed):
        LaunchConfigurationName: str | None = prop("The launch configuration.", verbatim=True)
        InstanceId: str | None = _model_instance()
        max_size: int = prop("The most members.", name="MaxSize")
        min_size: int = prop("The fewest members.", name="MinSize", constraints=[Range(0)])
        cooldown: int | None = prop("Seconds in which signals are then ignored.", name="Cooldown")
        desired_capacity: int | None = prop(
            "The size after each create or update of the stack.", name="DesiredCapacity"
        )
        HealthCheckGracePeriod: int | None = not_in_heat()
        HealthCheckType: str | None = not_in_heat()
        VPCZoneIdentifier: list[str] | None = prop(
            "The members' one subnet.", replaces=True, verbatim=True
        )

    class Policy(Schema):
        rolling: RollingUpdate | None = prop(
            "How members are changed.", name="AutoScalingRollingUpdate"
        )

    embeds: ClassVar = {**_Group.embeds, "InstanceId": _INSTANCE}
    own_tags, size_property = GROUP_TAGS[1:], "DesiredCapacity"

    def check(self, props: Any) -> Iterator[Problem]:
        yield from super().check(props)
        yield from unimplemented(props)
        if props.has("InstanceId") == props.has("LaunchConfigurationName"):
            yield Problem("", "Either 'InstanceId' or 'LaunchConfigurationName' must be provided.")
        if type(props.VPCZoneIdentifier) is list and len(props.VPCZoneIdentifier) > 1:
            yield Problem("VPCZoneIdentifier", "VPCZoneIdentifier takes one subnet")
        size = props.min_size if props.desired_capacity is None else props.desired_capacity
        if props.min_size > props.max_size:
            yield Problem("MinSize", "MinSize can not be greater than MaxSize")
        elif not props.min_size <= size <= props.max_size:
            yield Problem("DesiredCapacity", "DesiredCapacity must be between MinSize and MaxSize")

    def launch(self, props: Any) -> tuple[dict[str, Any], Any]:
        by_model = props.has("InstanceId")
        found = (
            (_copied_from(props.entries("InstanceId")), None) if by_model else super().launch(props)
        )
        subnets = props.VPCZoneIdentifier or [None]
        return found[0] | {"SubnetId": subnets[0] if type(subnets) is list else subnets}, found[1]


class ScalingPolicy(scaling_policy.ScalingPolicy):
    """Resizes a group whenever it is signalled. `Ref` gives its URL."""

    class Properties(Schema):
        auto_scaling_group_id: str = prop("The group.", name="AutoScalingGroupName", replaces=True)
        scaling_adjustment: int = prop(
            "The number to add, to set, or the percentage to add.", name="ScalingAdjustment"
        )
        AdjustmentType: str = prop(
            "What the number means.", constraints=[AllowedValues(list(_ADJUSTMENTS))]
        )
        cooldown: int | None = prop("Seconds in which signals are then ignored.", name="Cooldown")
        min_adjustment_step: int | None = prop(
            "The fewest members that a percentage adds or removes.",
            name="MinAdjustmentStep",
            constraints=[Range(0)],
        )

        adjustment_type = property(lambda self: _ADJUSTMENTS[self.AdjustmentType])

    attributes: ClassVar = {
        "AlarmUrl": Attribute("Where an alarm POSTs. It holds its own token.", "string", True)
    }
    reference = "AlarmUrl"

    def check(self, props: Any) -> Iterator[Problem]:
        if props.has("MinAdjustmentStep") and props.AdjustmentType != "PercentChangeInCapacity":
            yield Problem("MinAdjustmentStep", "MinAdjustmentStep is only for a percentage")
